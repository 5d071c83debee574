//! Certificates, keys and rustls settings.
