//! Why a session ended.

/// Each session ends with exactly one. It names the side at fault, and feeds both the log and the metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum CloseReason {
    /// Connected and left without a byte, as health checks do.
    Probe,
    ClientClosed,
    ClientReset,
    ClientUnreachable,
    ClientNotKafka,
    ClientMalformed,
    ClientTls,
    ClientSasl,
    ClientProxyHeader,
    UnknownName,
    UnsupportedVersion,
    NotAllowed,
    ClientDenied,
    ClientLoginFailed,
    ApiDenied,
    CertificateExpired,
    CertificateRevoked,
    CertificateUntrusted,
    Disconnected,

    BrokerClosed,
    /// Before its first response.
    BrokerClosedAtOnce,
    BrokerReset,
    BrokerUnreachable,
    BrokerNotKafka,
    BrokerMalformed,
    BrokerTls,
    DialFailed,
    LoginFailed,
    NoToken,
    NoRoute,
    WrongCluster,

    TooManySessions,
    TooManySessionsFromClient,
    TooManySessionsInCluster,
    TooManySessionsInEntry,
    TooManyNewSessions,
    RequestTooLarge,
    ResponseTooLarge,
    MemoryLimit,
    TlsRecordLimit,
    HandshakeTimeout,
    FirstRequestTimeout,

    Idle,
    Borrowed,
    PortReassigned,
    Reconfigured,
    Drained,
    DrainDeadline,
}

impl CloseReason {
    pub fn label(self) -> &'static str {
        self.into()
    }

    /// Whether kafgate has turned the client away.
    pub fn is_refusal(self) -> bool {
        matches!(
            self,
            Self::ClientTls
                | Self::ClientSasl
                | Self::ClientProxyHeader
                | Self::UnknownName
                | Self::NotAllowed
                | Self::ClientDenied
                | Self::ApiDenied
                | Self::CertificateExpired
                | Self::CertificateRevoked
                | Self::CertificateUntrusted
                | Self::TooManySessions
                | Self::TooManySessionsFromClient
                | Self::TooManySessionsInCluster
                | Self::TooManySessionsInEntry
                | Self::TooManyNewSessions
        )
    }

    /// Whether somebody has something to fix.
    pub fn is_fault(self) -> bool {
        !matches!(
            self,
            Self::Probe
                | Self::ClientClosed
                | Self::ClientReset
                | Self::BrokerClosed
                | Self::Idle
                | Self::Borrowed
                | Self::Reconfigured
                | Self::Drained
                | Self::Disconnected
        )
    }
}
