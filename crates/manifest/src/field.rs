//! Reading the fields of a dynamic object. What is missing, or of another type, reads as empty.
//!
//! ```
//! use moorline_manifest::field::{items, text};
//!
//! let spec = serde_json::json!({"containers": [{"name": "web"}]});
//! assert_eq!(text(&items(&spec["containers"])[0]["name"]), "web");
//! assert!(items(&spec["volumes"]).is_empty());
//! ```

use serde_json::Value;

/// The entries of a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The content of a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
