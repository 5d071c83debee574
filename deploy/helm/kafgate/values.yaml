# Replicas share nothing. A broker's port is a function of its node id, so it is the same on each.
replicaCount: 2

# What pods listen on: "[::]" for IPv6 and IPv4.
listenAddress: 0.0.0.0

image:
  # Build deploy/container/Dockerfile, push it where your nodes can pull it, and name it here.
  repository: kafgate
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

cluster:
  name: default
  # Required: some of the brokers, as HOST:PORT.
  bootstrap: []
  # Required: the name or IP address at which clients reach the Service. With TLS, a name that has {id} in it routes
  # by SNI, and the Service has one port.
  advertise: ""
  # The bootstrap port, as clients see it.
  port: 9092
  # A broker gets port first + (node id mod count). Each is a port of the Service, and an AWS NLB allows 50.
  # `kafgate check --connect` prints the smallest count that fits. Changing these moves brokers under clients.
  brokerPorts:
    first: 30000
    count: 10
  allow: []
  # TOML that goes into [[cluster]] after the keys above: more keys, and tables such as [cluster.upstream.sasl].
  extraConfig: ""

# TLS from clients, from a Secret with tls.crt and tls.key. A renewed Secret is picked up with no restart.
tls:
  secretName: ""
  # "required" or "optional" asks clients for a certificate that chains to the Secret's ca.crt.
  clientAuth: "off"

# TLS to brokers. Clients then need it too, or `plaintext_clients = true` in cluster.extraConfig. A client certificate
# also needs cluster.allow or tls.clientAuth: required, as everyone who gets in has its identity.
upstreamTls:
  enabled: false
  # A Secret with ca.crt. The default is the system's roots.
  caSecretName: ""
  # A Secret with tls.crt and tls.key, which kafgate shows to brokers.
  clientSecretName: ""

admin:
  # A Secret with the key `token`. Without one, only health and metrics are served.
  tokenSecretName: ""

audit:
  # "-" writes the audit trail to standard output, and the log stays on standard error. A file needs a volume of its own
  # in extraVolumes, since the root is read-only.
  path: ""

# More Secrets, such as a SASL password. Each is mounted at secrets/NAME beside the config file.
extraSecrets: []
# TOML for the top of the file, such as [limits].
extraConfig: ""

# Variables of the container, as in a pod's spec: { name: AWS_REGION, value: eu-west-1 }, or with valueFrom.
env: []
# Volumes and their mounts, as in a pod's spec.
extraVolumes: []
extraVolumeMounts: []

# The pods' identity, for a cloud role. See examples/msk-iam.yaml.
serviceAccount:
  create: false
  # With create, the default is the Deployment's name. Without, this names an account that exists.
  name: ""
  annotations: {}

drain:
  # A stopping pod goes on accepting for this long, until the Service and its load balancer have let go of it.
  delaySeconds: 15
  deadlineSeconds: 30

# The timing of the probes. A restart cuts every session, so liveness outwaits a node that is short of CPU.
readinessProbe: { periodSeconds: 2, timeoutSeconds: 2 }
livenessProbe: { periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 }

service:
  type: ClusterIP
  annotations: {}
  # For NodePort and LoadBalancer. Local keeps the client's address for `allow`, limits and logs.
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: []

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# Without a number kafgate starts a thread for each core of the node.
threads: 2
resources:
  requests:
    cpu: 250m
    memory: 64Mi
  limits:
    memory: 1Gi
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
