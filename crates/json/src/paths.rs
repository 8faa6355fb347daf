//! Paths of field names as a tree, so that one pass over an object finds them all.

/// What is known of one place in an object, and of the places inside it.
#[derive(Debug, Default)]
pub struct PathTree<T> {
    /// What is known of this place.
    pub here: T,
    /// Few names share a length, so this finds one quicker than a hash would.
    by_length: Vec<Vec<(String, Self)>>,
}

impl<T: Default> PathTree<T> {
    /// The place at these names, which are joined by dots. It is added if need be.
    pub fn at(&mut self, path: &str) -> &mut T {
        &mut path.split('.').fold(self, Self::branch).here
    }

    fn branch<'a>(&'a mut self, name: &str) -> &'a mut Self {
        if self.by_length.len() <= name.len() {
            self.by_length.resize_with(name.len() + 1, Vec::new);
        }
        let branches = &mut self.by_length[name.len()];
        let known = branches.iter().position(|(own, _)| own == name);
        let at = known.unwrap_or_else(|| {
            branches.push((name.to_owned(), Self::default()));
            branches.len() - 1
        });
        &mut branches[at].1
    }

    /// The place of the field with this name, if any path leads there.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Self> {
        let mut branches = self.by_length.get(name.len())?.iter();
        let first = name.as_bytes().first();
        let found = branches.find(|(own, _)| own.as_bytes().first() == first && own == name);
        found.map(|(_, tree)| tree)
    }

    /// Whether no path goes on from here.
    pub fn is_leaf(&self) -> bool {
        self.by_length.is_empty()
    }
}
