//! Sources, transforms, sinks and the loop that drives them.
