//! What a verified certificate says of its holder.

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Certified {
    /// As Kafka spells it: `CN=billing,OU=pay,O=Example`.
    pub subject: Box<str>,
    /// Not escaped. `None` if the subject has no CN, an empty one or several.
    pub common_name: Option<Box<str>>,
    /// DNS names, in lower case, and URIs.
    pub sans: Box<[Box<str>]>,
}
