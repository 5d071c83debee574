{{- $secrets := include "kafgate.secrets" . | fromJsonArray -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "kafgate.name" . }}
  labels: {{- include "kafgate.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- include "kafgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kafgate.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "kafgate.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.deadlineSeconds 5 }}
      {{- with include "kafgate.serviceAccount" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      # kafgate never calls the Kubernetes API. A cloud's workload identity mounts a token of its own.
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "kafgate.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: kafgate
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/kafgate/kafgate.toml]
          env: {{ toJson .Values.env }}
          ports:
            - { name: bootstrap, containerPort: 9092 }
            - { name: admin, containerPort: 9180 }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            {{- with .Values.readinessProbe }}{{ toYaml . | nindent 12 }}{{ end }}
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            {{- with .Values.livenessProbe }}{{ toYaml . | nindent 12 }}{{ end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/kafgate/kafgate.toml, subPath: kafgate.toml, readOnly: true }
            {{- range $index, $name := $secrets }}
            - { name: secret-{{ $index }}, mountPath: /etc/kafgate/secrets/{{ $name }}, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "kafgate.name" . }}
        {{- range $index, $name := $secrets }}
        - name: secret-{{ $index }}
          secret: { secretName: {{ quote $name }}, defaultMode: 288 }
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
