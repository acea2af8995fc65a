//! Rewrites the expressions that Ansible's Jinja understands and minijinja does not. No line moves.

use minijinja::syntax::SyntaxConfig;

use super::{
    MAX_FILE_BYTES,
    error::file_limit,
    mutable,
    tokens::{Piece, Token, split},
};

/// A longer chain of attributes is left alone, because the rewritten form grows with its square.
const MAX_CHAIN_TOKENS: usize = 48;

/// What a backslash means in a string between `{{` and `}}`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backslashes {
    /// In a template file, it starts an escape.
    Escape,
    /// In a variable, YAML has had its escapes already, and `'\1'` is two characters.
    Literal,
}

pub(super) fn rewrite(
    template: &str,
    syntax: &SyntaxConfig,
    backslashes: Backslashes,
) -> Result<String, String> {
    if template.len() > MAX_FILE_BYTES {
        return Err(file_limit("the template"));
    }
    let template = template.replace("\r\n", "\n");
    let mutates = mutable::METHODS.iter().any(|method| template.contains(&format!(".{method}(")));
    let mut output = String::with_capacity(template.len());
    for piece in split(&template, syntax)? {
        let mut tokens = match piece {
            Piece::Text(text) => {
                output.push_str(text);
                continue;
            }
            Piece::Expression(mut tokens) if backslashes == Backslashes::Literal => {
                tokens.iter_mut().filter(|token| token.is_string()).for_each(keep_backslashes);
                tokens
            }
            Piece::Expression(tokens) | Piece::Statement(tokens) => tokens,
        };
        for at in 0..tokens.len() {
            chain_from_name(&mut tokens, at);
            chain_from_result(&mut tokens, at);
            if mutates {
                make_literal_mutable(&mut tokens, at);
            }
        }
        (0..tokens.len()).for_each(|at| percent_format(&mut tokens, at));
        for token in &tokens {
            output.extend([token.space, &token.before, &token.text, &token.after]);
        }
    }
    Ok(output)
}

fn keep_backslashes(token: &mut Token<'_>) {
    let quote = if token.text.starts_with('"') { "\\\"" } else { "\\'" };
    let (start, end) = token.text.split_at(token.text.len() - 1);
    let parts: Vec<_> = start.split(quote).map(|part| part.replace('\\', r"\\")).collect();
    token.text = (parts.join(&format!(r"\\{quote}")) + end).into();
}

fn is(tokens: &[Token<'_>], at: usize, texts: &[&str]) -> bool {
    tokens.get(at).is_some_and(|token| texts.contains(&&*token.text))
}

fn wrap(tokens: &mut [Token<'_>], first: usize, last: usize, before: &str, after: &str) {
    if let Some(token) = tokens.get_mut(first) {
        token.before.insert_str(0, before);
    }
    if let Some(token) = tokens.get_mut(last) {
        token.after.insert_str(0, after);
    }
}

/// The last token of the `.name` or `[key]` that starts at `at`, unless it names a method.
fn step(tokens: &[Token<'_>], at: usize) -> Option<usize> {
    match &*tokens.get(at)?.text {
        "." if tokens.get(at + 1)?.is_word() && !is(tokens, at + 2, &["("]) => Some(at + 1),
        "[" => tokens.get(at)?.closed_by,
        _ => None,
    }
}

/// In Ansible, an attribute of something undefined is undefined too, so that `a.b.c | default(1)` works. The
/// engine's strict mode refuses it, so `a.b` becomes `(a if a is undefined else a.b)`, which also keeps the
/// name of the first missing link for the error message.
fn chain_from_name(tokens: &mut [Token<'_>], first: usize) {
    let previous = first.wrapping_sub(1);
    let names_test = is(tokens, previous, &["is"])
        || (is(tokens, previous, &["not"]) && is(tokens, previous.wrapping_sub(1), &["is"]));
    if !tokens[first].is_name() || names_test || is(tokens, previous, &[".", "|", "set", "filter"]) {
        return;
    }
    let (mut last, mut guards) = (first, String::from("("));
    while let Some(end) = step(tokens, last + 1).filter(|end| end - first < MAX_CHAIN_TOKENS) {
        // A call in a subscript may have an effect, and must not be repeated.
        if (last..end).any(|at| is(tokens, at, &["("])) {
            break;
        }
        let space = |token: &Token<'_>| if token.space.is_empty() { "" } else { " " };
        let link: String =
            tokens[first..=last].iter().flat_map(|token| [space(token), &token.text]).collect();
        guards += &format!("{link} if {link} is undefined else ");
        last = end;
    }
    if last > first {
        wrap(tokens, first, last, &guards, ")");
    }
}

/// The same for `(...).a.b | default`, whose start must not be evaluated twice: `.b` becomes a filter.
fn chain_from_result(tokens: &mut [Token<'_>], at: usize) {
    if !is(tokens, at, &[")"]) {
        return;
    }
    let ends: Vec<_> = std::iter::successors(step(tokens, at + 1), |end| step(tokens, end + 1)).collect();
    let Some(last) = ends.last() else { return };
    if !is(tokens, last + 1, &["|", "is"]) || ends.iter().any(|end| is(tokens, end - 1, &[":"])) {
        return;
    }
    for (previous, &end) in ends.iter().zip(ends.iter().skip(1)) {
        let start = previous + 1;
        if tokens[start].text == "[" {
            tokens[start].text = "|_item(".into();
            tokens[end].text = ")".into();
        } else {
            let quote = if tokens[end].is_name() { "'" } else { "" };
            tokens[start].text = "|_item(".into();
            tokens[end].text = format!("{quote}{}{quote})", tokens[end].text).into();
        }
    }
}

/// The engine's lists and maps cannot change, and templates often call `append` or `update` on their own.
fn make_literal_mutable(tokens: &mut [Token<'_>], at: usize) {
    let is_subscript = tokens.get(at.wrapping_sub(1)).is_some_and(Token::ends_operand);
    if let Some(end) = tokens[at].closed_by
        && is(tokens, at, &["[", "{"])
        && !is_subscript
    {
        wrap(tokens, at, end, "(", "|_mutable)");
    }
}

/// `'%s' % x` becomes `'%s' |_percent(x)`.
fn percent_format(tokens: &mut [Token<'_>], at: usize) {
    if !(tokens[at].is_string() && is(tokens, at + 1, &["%"])) {
        return;
    }
    let Some(operand) = tokens.get(at + 2) else { return };
    let mut last = operand.closed_by.unwrap_or(at + 2);
    loop {
        last = match tokens.get(last + 1) {
            Some(next) if next.text == "." || next.text == "|" => last + 2,
            Some(Token { closed_by: Some(end), .. }) => *end,
            _ => break,
        };
    }
    tokens[at + 1].text = "|_percent(".into();
    if let Some(token) = tokens.get_mut(last) {
        token.after.push(')');
    }
}
