{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "kafgate.serviceAccount" . | quote }}
  labels: {{- include "kafgate.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- else if .Values.serviceAccount.annotations }}
{{- fail "serviceAccount.annotations need serviceAccount.create: true" }}
{{- end }}
