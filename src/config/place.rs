//! Where a setting was written, and the file's text that such a place points into.

use std::ops::Range;
use std::path::PathBuf;

/// Where something was written. A `value` is there only if it may be shown.
#[derive(Clone)]
pub enum Place {
    Nowhere,
    File {
        key: Range<usize>,
        value: Option<Range<usize>>,
    },
    /// Bytes of the file that are not TOML.
    Syntax(Range<usize>),
    /// A flag or a variable.
    Argument {
        name: String,
        value: Option<String>,
    },
}

impl Place {
    pub fn without_value(&self) -> Self {
        match self {
            Self::File { key, .. } => Self::File { key: key.clone(), value: None },
            Self::Argument { name, .. } => Self::Argument { name: name.clone(), value: None },
            other => other.clone(),
        }
    }

    /// The position in the file, if it is in the file.
    pub fn offset(&self) -> Option<usize> {
        match self {
            Self::File { key, value } => Some(value.as_ref().unwrap_or(key).start),
            Self::Syntax(span) => Some(span.start),
            Self::Nowhere | Self::Argument { .. } => None,
        }
    }
}

pub struct File {
    pub path: PathBuf,
    pub text: String,
    line_starts: Vec<usize>,
}

impl File {
    pub fn new(path: PathBuf, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { path, text, line_starts }
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// Empty for a range that is backwards or outside the text.
    pub fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    pub fn line_number(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// Without its line end.
    pub fn line_around(&self, offset: usize) -> Range<usize> {
        let start = self.line_starts[self.line_number(offset) - 1];
        start..start + self.text[start..].lines().next().unwrap_or_default().len()
    }
}
