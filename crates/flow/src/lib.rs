//! Sources, transforms, sinks and the loop that drives them.

mod error;
mod option;
mod sink;
mod source;
mod transform;

pub use error::{Error, ErrorKind};
pub use option::InvalidOption;
pub use sink::Sink;
pub use source::{Event, Events, Mark, Source, Traffic};
pub use transform::Transform;
