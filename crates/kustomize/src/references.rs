//! Making references follow the objects that were renamed or moved.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
    sync::Arc,
};

use crate::{
    config::{Config, Create},
    error::{Error, Result},
    id::{Id, NO_NAMESPACE, Types, or_default},
    limits::Written,
    resource::{Past, Resource},
    yaml::Node,
};

/// Rewrites each field that the configuration knows as a reference.
pub(crate) fn follow(resources: &mut [Resource], config: &Config) -> Result<()> {
    let mut nodes: Vec<Node> = resources.iter().map(|resource| resource.node.clone()).collect();
    let (index, pools, written) = (Index::new(resources), RefCell::default(), Written::default());
    for (resource, node) in resources.iter().zip(&mut nodes) {
        let referrer = Referrer::new(resource, &index)?;
        let original = resource.original_id().gvk;
        for reference in &config.references {
            for spec in reference.fields.iter().filter(|spec| spec.types.admit(original)) {
                let role = spec.path.ends_with("roleRef/name").then(|| role_types(&resource.node)).flatten();
                let wanted = Wanted {
                    referrer: &referrer,
                    types: &reference.target,
                    role,
                    pools: &pools,
                    written: &written,
                };
                spec.walk(node, Create::Nothing, &mut |field| wanted.update(field))?;
            }
        }
    }

    resources.iter_mut().zip(nodes).for_each(|(resource, node)| resource.node = node);
    Ok(())
}

fn role_types(binding: &Node) -> Option<Types> {
    let role = binding.get("roleRef")?;
    let (group, kind) = (role.get("apiGroup")?.text().to_owned(), role.get("kind")?.text().to_owned());
    Some(Types { group, kind, version: String::new() })
}

struct Candidate<'a> {
    resource: &'a Resource,
    id: Id<'a>,
    original_home: &'a str,
}

/// Finds candidates without a scan, even where each of many namespaces has the same names.
struct Index<'a> {
    candidates: Vec<Candidate<'a>>,
    /// Positions by former name and present home. No home stands for all.
    by_former_name: HashMap<(&'a str, Option<&'a str>), Vec<usize>>,
    /// The present homes and namespaces of the objects that began in a namespace.
    moves: HashMap<&'a str, HashSet<(&'a str, &'a str)>>,
}

impl<'a> Index<'a> {
    fn new(resources: &'a [Resource]) -> Self {
        let mut index =
            Self { candidates: Vec::new(), by_former_name: HashMap::new(), moves: HashMap::new() };
        for (position, resource) in resources.iter().enumerate() {
            let (id, original_home) = (resource.id(), resource.original_id().home);
            for former in resource.former_ids() {
                for home in [None, Some(id.home)] {
                    let positions = index.by_former_name.entry((former.name, home)).or_default();
                    positions.extend((positions.last() != Some(&position)).then_some(position));
                }
            }
            index.moves.entry(original_home).or_default().insert((id.home, id.namespace));
            index.candidates.push(Candidate { resource, id, original_home });
        }
        index
    }
}

/// An object that holds references, and what it can see.
struct Referrer<'a> {
    index: &'a Index<'a>,
    id: Id<'a>,
    past: &'a Past,
    /// The namespaces of the ServiceAccounts that a RoleBinding names.
    granted: Rc<[&'a str]>,
}

impl<'a> Referrer<'a> {
    fn new(resource: &'a Resource, index: &'a Index<'a>) -> Result<Self> {
        let subjects = resource.node.get("subjects").filter(|_| resource.kind() == "RoleBinding");
        let mut granted = Vec::new();
        for subject in subjects.map_or(&[][..], Node::items) {
            if let Some(kind) =
                subject.get("namespace").and(subject.get("kind")).filter(|kind| !kind.is_string())
            {
                return Err(kind.mismatch("the kind of a subject").deferred());
            }
            match subject.get("namespace").filter(|_| subject.text_of("kind") == "ServiceAccount") {
                Some(namespace) if namespace.is_string() => granted.push(namespace.text()),
                Some(other) => return Err(other.mismatch("the name of a namespace").deferred()),
                None if subject.is_map() => {}
                None => return Err(subject.mismatch("a subject")),
            }
        }
        granted.sort_unstable();
        granted.dedup();
        Ok(Self { index, id: resource.id(), past: &resource.past, granted: granted.into() })
    }

    fn is_near(&self, home: &str) -> bool {
        self.id.home == NO_NAMESPACE || home == NO_NAMESPACE || home == self.id.home
    }

    fn sees(&self, home: &str, namespace: &str) -> bool {
        self.is_near(home) || self.granted.contains(&namespace)
    }

    /// The objects in sight that once had `name`, in their order.
    fn formerly(&self, name: &str) -> Vec<(usize, &'a Candidate<'a>)> {
        let granted = self.granted.iter().map(|namespace| or_default(namespace));
        let homes: Vec<_> = match self.id.home {
            NO_NAMESPACE => vec![None],
            own => [own, NO_NAMESPACE].into_iter().chain(granted).map(Some).collect(),
        };
        let by_name: &HashMap<(&str, Option<&str>), Vec<usize>> = &self.index.by_former_name;
        let mut positions: Vec<usize> =
            homes.into_iter().filter_map(|home| by_name.get(&(name, home))).flatten().copied().collect();
        positions.sort_unstable();
        positions.dedup();
        let candidates = positions
            .into_iter()
            .filter_map(|position| Some((position, self.index.candidates.get(position)?)));
        candidates.filter(|(_, candidate)| self.sees(candidate.id.home, candidate.id.namespace)).collect()
    }

    /// Whether anything in sight began in `namespace`. If so, a reference means that, not the present one.
    fn sees_natives_of(&self, namespace: &str) -> bool {
        let mut moves = self.index.moves.get(namespace).into_iter().flatten();
        moves.any(|(home, namespace)| self.sees(home, namespace))
    }
}

/// One kind of reference in one object.
struct Wanted<'w, 'a> {
    referrer: &'w Referrer<'a>,
    types: &'a Types,
    role: Option<Types>,
    pools: &'w RefCell<HashMap<Question<'a>, Rc<Pool>>>,
    written: &'w Written,
}

/// All that decides which objects a reference could mean, apart from prefixes and suffixes.
#[derive(PartialEq, Eq, Hash)]
struct Question<'a> {
    name: String,
    namespace: Option<String>,
    types: &'a Types,
    role: Option<Types>,
    home: &'a str,
    granted: Rc<[&'a str]>,
}

/// The answer to a [`Question`]. A base under many prefixes asks the same one many times, and has as
/// many candidates, so they are kept by their outermost prefix and suffix.
#[derive(Default)]
struct Pool {
    all: Vec<usize>,
    by_affix: [HashMap<Option<Arc<str>>, Vec<usize>>; 2],
}

impl Pool {
    fn add(&mut self, position: usize, past: &Past) {
        self.all.push(position);
        for (groups, affixes) in self.by_affix.iter_mut().zip([&past.prefixes, &past.suffixes]) {
            groups.entry(affixes.last().cloned()).or_default().push(position);
        }
    }

    /// The candidates, less some whose affixes cannot agree with those of `past`.
    fn near(&self, past: &Past) -> Vec<usize> {
        let sides =
            self.by_affix.iter().zip([&past.prefixes, &past.suffixes]).filter_map(|(groups, affixes)| {
                let keys = [Some(Arc::clone(affixes.last()?)), None];
                Some(keys.map(|key| groups.get(&key).map_or(&[][..], Vec::as_slice)))
            });
        sides
            .min_by_key(|[same, none]| same.len() + none.len())
            .map_or_else(|| self.all.clone(), |groups| groups.concat())
    }
}

impl<'a> Wanted<'_, 'a> {
    fn update(&self, field: &mut Node) -> Result<()> {
        match field.items_mut() {
            Some(items) => items.iter_mut().try_for_each(|item| self.update_one(item)),
            None => self.update_one(field),
        }
    }

    fn update_one(&self, field: &mut Node) -> Result<()> {
        if field.is_list() {
            return Err(field.mismatch("a name"));
        }
        if field.is_map() {
            return self.update_name_and_namespace(field);
        }
        if !field.is_null()
            && let Some(target) = self.choose(field, None, false)?
            && target.name != field.text()
        {
            field.overwrite(Node::untyped(target.name, &field.spot));
        }
        Ok(())
    }

    fn update_name_and_namespace(&self, field: &mut Node) -> Result<()> {
        let name = field.get("name").ok_or_else(|| Error::invalid(&*field, "this reference has no name"))?;
        let Some(target) = self.choose(name, field.get("namespace").map(Node::text), true)? else {
            return Ok(());
        };
        if target.name != name.text() || !target.namespace.is_empty() {
            field.set("name", Node::untyped(target.name, &name.spot));
        }
        if !target.namespace.is_empty() {
            let spot = &field.get("namespace").unwrap_or(field).spot;
            field.set("namespace", Node::untyped(target.namespace, spot));
        }
        Ok(())
    }

    /// The objects in sight that had the name and the type, and fit the namespace if one is given.
    fn pool(&self, name: &str, namespace: Option<&str>) -> Pool {
        let by_origin = namespace.is_some_and(|namespace| self.referrer.sees_natives_of(namespace));
        let mut pool = Pool::default();
        for (position, candidate) in self.referrer.formerly(name) {
            let was = |types: &Types| candidate.resource.former_ids().any(|id| types.admit(id.gvk));
            let home = if by_origin { candidate.original_home } else { candidate.id.home };
            if was(self.types)
                && self.role.as_ref().is_none_or(was)
                && namespace.is_none_or(|namespace| namespace == home)
                && (self.referrer.is_near(candidate.id.home) || candidate.id.gvk.kind == "ServiceAccount")
            {
                pool.add(position, &candidate.resource.past);
            }
        }
        pool
    }

    /// Narrows the objects that had the name down to one, at last by the prefixes and suffixes in common.
    fn choose(&self, name: &Node, namespace: Option<&str>, with_namespace: bool) -> Result<Option<Id<'a>>> {
        let Referrer { index, id, past, granted } = self.referrer;
        let question = Question {
            name: name.text().to_owned(),
            namespace: namespace.map(str::to_owned),
            types: self.types,
            role: self.role.clone(),
            home: id.home,
            granted: Rc::clone(granted),
        };
        let pool = Rc::clone(
            self.pools
                .borrow_mut()
                .entry(question)
                .or_insert_with(|| self.pool(name.text(), namespace).into()),
        );
        let is_contested = pool.all.len() > 1;
        let positions = if is_contested { pool.near(past) } else { pool.all.clone() };
        let mut found: Vec<_> =
            positions.into_iter().filter_map(|position| index.candidates.get(position)).collect();
        found.retain(|candidate| !is_contested || same_affixes(&candidate.resource.past, past, true));
        if found.len() > 1 {
            found.retain(|candidate| same_affixes(&candidate.resource.past, past, false));
        }
        let Some(first) = found.first().map(|candidate| candidate.id) else { return Ok(None) };
        let differs = |id: &Id| id.name != first.name || (with_namespace && id.namespace != first.namespace);
        match found.iter().map(|candidate| candidate.id).find(differs) {
            Some(other) => Err(Error::invalid(name, format!("this reference could mean {first} or {other}"))),
            None => {
                self.written.add(first.name.len() + first.namespace.len(), &name.spot).map(|()| Some(first))
            }
        }
    }
}

/// Whether the outermost prefixes and suffixes agree. If `lenient`, having none agrees with any.
fn same_affixes(a: &Past, b: &Past, lenient: bool) -> bool {
    [(&a.prefixes, &b.prefixes), (&a.suffixes, &b.suffixes)].into_iter().all(|(a, b)| {
        if a.is_empty() || b.is_empty() {
            lenient || a.len() == b.len()
        } else {
            a.ends_with(b) || b.ends_with(a)
        }
    })
}
