{{- $isNodePort := eq .Values.service.type "NodePort" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "kafgate.name" . }}
  labels: {{- include "kafgate.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.service.externalTrafficPolicy }}
  {{- end }}
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector: {{- include "kafgate.selector" . | nindent 4 }}
  ports:
    - name: bootstrap
      port: {{ .Values.cluster.port }}
      targetPort: bootstrap
      {{- if $isNodePort }}
      nodePort: {{ .Values.cluster.port }}
      {{- end }}
    {{- if not (include "kafgate.bySni" .) }}
    {{- range $offset := until (int .Values.cluster.brokerPorts.count) }}
    {{- $port := add $.Values.cluster.brokerPorts.first $offset }}
    - name: broker-{{ $port }}
      port: {{ $port }}
      {{- if $isNodePort }}
      nodePort: {{ $port }}
      {{- end }}
    {{- end }}
    {{- end }}
---
# Apart from the Service above, so that no load balancer exposes it. A pod that is not ready is still scraped.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "kafgate.name" . }}-admin
  labels:
    {{- include "kafgate.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "kafgate.selector" . | nindent 4 }}
  ports:
    - { name: admin, port: 9180, targetPort: admin }
