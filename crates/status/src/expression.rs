//! A CEL expression over one object, with a bound on what it may cost.

use std::{
    collections::HashMap,
    fmt, mem,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use cel::{
    Context, Env, ExecutionError, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr},
};
use serde_json::Value;

const MAX_LENGTH: usize = 2048;
const MAX_DEPTH: u16 = 20;
/// Macros such as `all` expand to more levels than the parser counts.
const MAX_TREE_DEPTH: usize = 64;
/// Unoptimised, the parser takes about 200 kB for each level, which is more than a caller may have.
const PARSER_STACK: usize = 16 << 20;
/// How much one evaluation may read, in bytes of text plus [`VALUE_COST`] for each value.
const BUDGET: usize = 4 << 20;
const VALUE_COST: usize = 64;

/// The function that charges for a value. No expression can spell its name.
const SPEND: &str = "@spend";
const VARIABLES: [&str; 4] = ["self", "metadata", "spec", "status"];
/// Names that CEL itself defines.
const RESERVED: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional", "string", "type", "uint"];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

#[derive(Clone)]
pub(crate) struct Expression {
    source: Arc<str>,
    tree: Arc<IdedExpr>,
}

/// Why an expression gave no answer.
pub(crate) enum Unanswered {
    /// It reads something that the object does not have yet.
    Missing(String),
    Broken(String),
}

impl Expression {
    pub(crate) fn compile(source: &str) -> Result<Self, String> {
        if source.len() > MAX_LENGTH {
            return Err(format!("it is longer than {MAX_LENGTH} bytes"));
        }
        let mut tree = parse(source)?;
        meter(&mut tree, &mut VARIABLES.map(String::from).to_vec(), 0)?;
        Ok(Self { source: source.split_whitespace().collect::<Vec<_>>().join(" ").into(), tree: tree.into() })
    }

    pub(crate) fn holds(&self, object: &Value) -> Result<bool, Unanswered> {
        let spent = Arc::new(AtomicUsize::new(0));
        let outcome = self.context(object, Arc::clone(&spent))?.resolve(&self.tree);
        if spent.load(Ordering::Relaxed) > BUDGET {
            return Err(Unanswered::Broken(format!("it reads more than {} MiB", BUDGET >> 20)));
        }
        match outcome {
            Ok(cel::Value::Bool(answer)) => Ok(answer),
            Ok(other) => Err(Unanswered::Broken(format!("it gives a {}, not a bool", other.type_of()))),
            Err(ExecutionError::NoSuchKey(key)) => Err(Unanswered::Missing(format!("no field {key}"))),
            Err(ExecutionError::IndexOutOfBounds(_)) => Err(Unanswered::Missing("no such item".into())),
            Err(error) => Err(Unanswered::Broken(error.to_string())),
        }
    }

    fn context(&self, object: &Value, spent: Arc<AtomicUsize>) -> Result<Context<'_, '_>, Unanswered> {
        let mut context = Context::with_env(Arc::clone(&ENV));
        let references = self.tree.references();
        for name in VARIABLES.into_iter().filter(|name| references.has_variable(name)) {
            let value = match if name == "self" { object } else { &object[name] } {
                // So that `has(status.phase)` has an answer before there is a status.
                Value::Null => HashMap::<String, cel::Value>::new().into(),
                value => to_cel(value),
            };
            context.add_variable_from_value(name, value);
        }
        let spend = move |value: cel::Value| {
            let cost = weight(&value);
            if spent.fetch_add(cost, Ordering::Relaxed).saturating_add(cost) > BUDGET {
                return Err(ExecutionError::function_error(SPEND, "over budget"));
            }
            Ok(value)
        };
        context.add_function(SPEND, spend).map_err(|error| Unanswered::Broken(error.to_string()))?;
        Ok(context)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.source, f)
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    let parse = || {
        ENV.parser().max_recursion_depth(MAX_DEPTH).parse(source).map_err(|failure| {
            let first = failure.errors.first();
            first.map_or_else(String::new, |error| format!("{} (column {})", error.msg, error.pos.1))
        })
    };
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, parse);
        parser.map_err(|error| error.to_string())?.join().map_err(|_| "it cannot be parsed")?
    })
}

/// Checks the names in a tree, and makes it pay for each variable that it reads and each list that it
/// loops over. The interpreter has no cost limit, and a tenant's rule must not stall a shared daemon.
fn meter(node: &mut IdedExpr, scope: &mut Vec<String>, depth: usize) -> Result<(), String> {
    if depth > MAX_TREE_DEPTH {
        return Err(format!("it chains more than {MAX_TREE_DEPTH} operations"));
    }
    if let Some(name) = root(&node.expr) {
        if scope.iter().any(|known| known == name) {
            charge(node);
        } else if !name.starts_with('@') && !RESERVED.contains(&name) {
            return Err(format!("`{name}` is not defined; start from {}", VARIABLES.join(", ")));
        }
        return Ok(());
    }
    let children: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Comprehension(each) => {
            meter(&mut each.iter_range, scope, depth + 1)?;
            charge(&mut each.iter_range);
            scope.push(each.iter_var.clone());
            meter(&mut each.loop_step, scope, depth + 1)?;
            scope.pop();
            return Ok(());
        }
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Map(map) => map.entries.iter_mut().flat_map(|entry| sides(&mut entry.expr)).collect(),
        Expr::Struct(_) => return Err("it builds a message, and there are none".into()),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    };
    children.into_iter().try_for_each(|child| meter(child, scope, depth + 1))
}

fn sides(entry: &mut EntryExpr) -> Vec<&mut IdedExpr> {
    match entry {
        EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
        EntryExpr::StructField(field) => vec![&mut field.value],
    }
}

/// The `a` of `a.b.c`.
fn root(mut expr: &Expr) -> Option<&str> {
    for _ in 0..MAX_TREE_DEPTH {
        match expr {
            Expr::Ident(name) => return Some(name),
            Expr::Select(select) => expr = &select.operand.expr,
            _ => break,
        }
    }
    None
}

fn charge(node: &mut IdedExpr) {
    let inner = IdedExpr { id: node.id, expr: mem::take(&mut node.expr) };
    node.expr = Expr::Call(CallExpr { func_name: SPEND.into(), target: None, args: vec![inner] });
}

fn weight(value: &cel::Value) -> usize {
    VALUE_COST
        + match value {
            cel::Value::String(text) => text.len(),
            cel::Value::Bytes(bytes) => bytes.len(),
            cel::Value::List(items) => items.iter().map(weight).sum(),
            cel::Value::Map(map) => {
                map.map.iter().map(|(key, value)| weight(&key.into()) + weight(value)).sum()
            }
            other => <&cel::objects::OptionalValue>::try_from(other)
                .map_or(0, |optional| optional.value().map_or(0, weight)),
        }
}

/// Serde would make every positive number a `uint`, to which CEL cannot add `1`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
