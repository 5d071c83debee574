apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kafgate.name" . }}
  labels: {{- include "kafgate.labels" . | nindent 4 }}
data:
  kafgate.toml: |
    {{- include "kafgate.config" . | trim | nindent 4 }}
