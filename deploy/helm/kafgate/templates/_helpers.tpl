{{- define "kafgate.name" -}}
{{ ternary .Release.Name (printf "%s-kafgate" .Release.Name) (contains "kafgate" .Release.Name) | trunc 57 | trimSuffix "-" }}
{{- end }}

{{- define "kafgate.selector" -}}
app.kubernetes.io/name: kafgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kafgate.labels" -}}
{{ include "kafgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Empty for the namespace's default account. */}}
{{- define "kafgate.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (ternary (include "kafgate.name" .) "" .Values.serviceAccount.create) }}
{{- end }}

{{/* Not empty when brokers are told apart by TLS name, and need no ports. */}}
{{- define "kafgate.bySni" -}}
{{ if and .Values.tls.secretName (contains "{id}" .Values.cluster.advertise) }}true{{ end }}
{{- end }}

{{/* The names of all Secrets to mount, as a JSON list. */}}
{{- define "kafgate.secrets" -}}
{{- $named := list .Values.tls.secretName .Values.upstreamTls.caSecretName .Values.upstreamTls.clientSecretName .Values.admin.tokenSecretName -}}
{{ concat $named .Values.extraSecrets | compact | uniq | toJson }}
{{- end }}

{{- define "kafgate.config" -}}
{{- $cluster := .Values.cluster -}}
{{- $host := required "set cluster.advertise to the name or IP address at which clients reach the Service" $cluster.advertise -}}
{{- if not $cluster.bootstrap }}{{ fail "set cluster.bootstrap to some of the brokers, as HOST:PORT" }}{{ end -}}
{{- if and (contains ":" $host) (not (hasPrefix "[" $host)) }}{{ fail "cluster.advertise is a host alone, with IPv6 in brackets; the port is cluster.port" }}{{ end -}}
{{- with .Values.threads }}threads = {{ int . }}{{ end }}
{{ .Values.extraConfig }}
[log]
format = "json"

[admin]
listen = "{{ .Values.listenAddress }}:9180"
{{- with .Values.admin.tokenSecretName }}
token_file = "secrets/{{ . }}/token"
{{- end }}
{{- with .Values.audit.path }}

[audit]
path = {{ toJson . }}
{{- end }}

[drain]
delay = "{{ int .Values.drain.delaySeconds }}s"
deadline = "{{ int .Values.drain.deadlineSeconds }}s"

[[cluster]]
name = {{ $cluster.name | toJson }}
bootstrap = {{ $cluster.bootstrap | toJson }}
listen = "{{ .Values.listenAddress }}:9092"
advertise = {{ printf "%s:%d" $host (int $cluster.port) | toJson }}
{{- if not (include "kafgate.bySni" .) }}
broker_ports = "{{ int $cluster.brokerPorts.first }}-{{ add $cluster.brokerPorts.first $cluster.brokerPorts.count -1 }}"
{{- end }}
{{- with $cluster.allow }}
allow = {{ toJson . }}
{{- end }}
{{ $cluster.extraConfig }}
{{- with .Values.tls.secretName }}
[cluster.tls]
cert = "secrets/{{ . }}/tls.crt"
key = "secrets/{{ . }}/tls.key"
{{- if has $.Values.tls.clientAuth (list "required" "optional") }}
client_ca = "secrets/{{ . }}/ca.crt"
client_auth = "{{ $.Values.tls.clientAuth }}"
{{- else if not (has $.Values.tls.clientAuth (list "off" false)) }}
{{- fail "tls.clientAuth is off, optional or required" }}
{{- end }}
{{- end }}
{{- with .Values.upstreamTls }}
{{- if or .enabled .caSecretName .clientSecretName }}
{{- if not (or $.Values.tls.secretName (contains "plaintext_clients" $cluster.extraConfig) (contains "[cluster.tls]" $cluster.extraConfig)) }}
{{- fail "with upstreamTls, set tls.secretName, or put plaintext_clients = true in cluster.extraConfig" }}
{{- end }}
[cluster.upstream.tls]
{{- with .caSecretName }}
ca = "secrets/{{ . }}/ca.crt"
{{- end }}
{{- with .clientSecretName }}
cert = "secrets/{{ . }}/tls.crt"
key = "secrets/{{ . }}/tls.key"
{{- end }}
{{- end }}
{{- end }}
{{- end }}
