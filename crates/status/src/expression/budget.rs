//! What an evaluation may cost. The interpreter has no limit of its own, and a tenant's rule must not stall
//! a shared daemon. So [`meter`] rewrites a tree to call the functions of a [`Budget`].

use std::{
    collections::{HashMap, hash_map::Entry},
    mem,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use cel::{
    Context, DeclarationError, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
};
use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};

use super::VARIABLES;

/// How much one evaluation may read, in bytes of text plus [`VALUE_COST`] for each value.
pub(super) const LIMIT: usize = 4 << 20;
const VALUE_COST: usize = 64;
/// Of each operation and constant in a loop, for each turn.
const NODE_COST: usize = 8;
/// Of each byte of a regular expression, since a class such as `\pL` takes kilobytes to parse.
const PATTERN_COST: usize = 1024;
/// A compiled regular expression does not tell its size, so it pays for each of these that is tried.
const REGEX_SIZES: [usize; 5] = [4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20];
/// Macros such as `all` expand to more levels than the parser counts.
const MAX_TREE_DEPTH: usize = 64;

// No expression can spell these names.
const IS_LEFT: &str = "@is_left";
const READ: &str = "@read";
const MATCHES: &str = "@matches";

/// Names that CEL itself defines.
const RESERVED: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional", "string", "type", "uint"];

/// What one evaluation has spent. Its clones are the same budget.
#[derive(Clone, Default)]
pub(super) struct Budget {
    spent: Arc<AtomicUsize>,
    /// Each pattern that has been paid for, with its size, so that a loop pays once.
    compiled: Arc<Mutex<HashMap<String, (Regex, usize)>>>,
}

impl Budget {
    /// Defines the functions that a metered tree calls.
    pub(super) fn install(&self, context: &mut Context<'_, '_>) -> Result<(), DeclarationError> {
        let [checks, reads, matches] = [self; 3].map(Self::clone);
        context.add_function(IS_LEFT, move || checks.spend(0).map(|()| true))?;
        context.add_function(READ, move |value: Value, per_item: u64| {
            reads.spend(weight(&value) + items(&value).saturating_mul(per_item as usize)).map(|()| value)
        })?;
        context.add_function(MATCHES, move |text: Arc<String>, pattern: Arc<String>| {
            matches.matches(&text, &pattern)
        })
    }

    /// An expression can hide an error, as in `error || true`, so this has the last word.
    pub(super) fn is_exceeded(&self) -> bool {
        self.spent.load(Ordering::Relaxed) > LIMIT
    }

    fn spend(&self, cost: usize) -> Result<(), ExecutionError> {
        if !self.is_exceeded() {
            self.spent.fetch_add(cost.min(LIMIT + 1), Ordering::Relaxed);
        }
        if self.is_exceeded() { Err(ExecutionError::function_error(READ, "over budget")) } else { Ok(()) }
    }

    fn matches(&self, text: &str, pattern: &str) -> Result<bool, ExecutionError> {
        let mut compiled = self.compiled.lock();
        let (regex, size) = match compiled.entry(pattern.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.compile(pattern)?),
        };
        // At worst, each byte of the text meets each part of the expression.
        self.spend(text.len().saturating_mul(*size >> 10)).map(|()| regex.is_match(text))
    }

    fn compile(&self, pattern: &str) -> Result<(Regex, usize), ExecutionError> {
        let failed = |why: &dyn std::fmt::Display| ExecutionError::function_error("matches", why);
        self.spend(pattern.len().saturating_mul(PATTERN_COST))?;
        for size in REGEX_SIZES {
            self.spend(size)?;
            match RegexBuilder::new(pattern).size_limit(size).build() {
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(error) => return Err(failed(&error)),
                Ok(regex) => return Ok((regex, size)),
            }
        }
        Err(failed(&"the regular expression exceeds the limit of 1 MiB when compiled"))
    }
}

/// Checks the names in a tree, and makes it pay for each variable that it reads, each turn of a loop and
/// each regular expression.
pub(super) fn meter(tree: &mut IdedExpr) -> Result<(), String> {
    visit(tree, &mut VARIABLES.map(String::from).to_vec(), 0).map(drop)
}

/// Gives what the node itself costs to run once, apart from what it is charged while it runs.
fn visit(node: &mut IdedExpr, scope: &mut Vec<String>, depth: usize) -> Result<usize, String> {
    if depth > MAX_TREE_DEPTH {
        return Err(format!("it chains more than the limit of {MAX_TREE_DEPTH} operations"));
    }
    if let Some(name) = root(&node.expr) {
        // The variables of macros start with `@`, and hold what has been paid for.
        if !name.starts_with('@') && scope.iter().any(|known| known == name) {
            charge(node, 0);
        } else if !name.starts_with('@') && !RESERVED.contains(&name) {
            return Err(format!("`{name}` is not defined; start from {}", VARIABLES.join(", ")));
        }
        return Ok(NODE_COST);
    }
    let children: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Comprehension(each) => {
            let before = visit(&mut each.iter_range, scope, depth + 1)?
                + visit(&mut each.accu_init, scope, depth + 1)?;
            // `optMap` is a loop of no turns, which binds its variable as the accumulator.
            scope.push(each.accu_var.clone());
            let after = visit(&mut each.result, scope, depth + 1)?;
            scope.push(each.iter_var.clone());
            let turn = visit(&mut each.loop_step, scope, depth + 1)?;
            scope.truncate(scope.len() - 2);
            charge(&mut each.iter_range, turn);
            return Ok(before + after);
        }
        Expr::Call(call) => {
            if call.func_name == "matches" && call.args.len() + usize::from(call.target.is_some()) == 2 {
                call.func_name = MATCHES.into();
                call.args.splice(0..0, call.target.take().map(|text| *text));
            }
            call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Map(map) => map.entries.iter_mut().flat_map(|entry| sides(&mut entry.expr)).collect(),
        Expr::Struct(_) => return Err("it builds a message, and there are none".into()),
        Expr::Literal(LiteralValue::String(text)) => return Ok(NODE_COST + text.inner().len()),
        Expr::Literal(LiteralValue::Bytes(bytes)) => return Ok(NODE_COST + bytes.inner().len()),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    };
    children.into_iter().try_fold(NODE_COST, |cost, child| Ok(cost + visit(child, scope, depth + 1)?))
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

/// Makes `@is_left() ? @read(node, per_item) : null` of a node. A loop goes on after an error, and without
/// the question each of its turns would still copy and weigh the value.
fn charge(node: &mut IdedExpr, per_item: usize) {
    let id = node.id;
    let call = |name: &str, args: Vec<Expr>| {
        let args = args.into_iter().map(|expr| IdedExpr { id, expr }).collect();
        Expr::Call(CallExpr { func_name: name.into(), target: None, args })
    };
    let per_item = Expr::Literal(LiteralValue::UInt((per_item as u64).into()));
    let read = call(READ, vec![mem::take(&mut node.expr), per_item]);
    node.expr = call(
        operators::CONDITIONAL,
        vec![call(IS_LEFT, Vec::new()), read, Expr::Literal(LiteralValue::Null)],
    );
}

fn items(value: &Value) -> usize {
    match value {
        Value::List(items) => items.len(),
        Value::Map(map) => map.map.len(),
        _ => 0,
    }
}

fn weight(value: &Value) -> usize {
    VALUE_COST
        + match value {
            Value::String(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(weight).sum(),
            Value::Map(map) => map.map.iter().map(|(key, value)| weight(&key.into()) + weight(value)).sum(),
            other => <&cel::objects::OptionalValue>::try_from(other)
                .map_or(0, |optional| optional.value().map_or(0, weight)),
        }
}
