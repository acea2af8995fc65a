//! The limits of Jinja, of variables and of `${VAR}`, each in a process of its own whose memory is capped.
//!
//! A template's thread reserves 256 MiB of the cap for its stack.

use moorline_sandbox::testing::capped;

use crate::support::{Tree, assert_has, config_map};

const MIB: usize = 1 << 20;
const WORK: &str = "exceeds the limit on work";

fn with_variables(variables: &str) -> Tree {
    let mut tree = Tree::new(&[("vars.yaml", variables)]);
    tree.options.variable_files.push(tree.root.join("vars.yaml"));
    tree
}

#[track_caller]
fn assert_refused(tree: &Tree, templates: &[&str], expected: &str) {
    for template in templates {
        tree.write("a.j2", template);
        let errors = tree.errors("a.j2");
        assert!(errors.contains(expected), "{template:.200} gave {errors:.200}");
    }
}

/// The template must print nothing.
#[track_caller]
fn assert_passes(tree: &Tree, template: &str) {
    tree.write("a.j2", template.to_owned() + &config_map("a"));
    assert_eq!(tree.names("a.j2"), ["a"]);
}

/// Sets `n.x` to `step`, so many times.
fn repeated(step: &str, times: usize) -> String {
    format!(
        "{{% set n = namespace(x=1) %}}{{% for _ in range({times}) %}}{{% set n.x = {step} %}}{{% endfor %}}"
    )
}

/// A file in which `a{levels}` stands for `width` to the power of `levels` values.
fn aliases(levels: usize, width: usize) -> String {
    let level = |n| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(width));
    format!("a0: &a0 x\n{}", (0..levels).map(level).collect::<String>())
}

#[test]
fn work_of_a_template() {
    capped(1024, || {
        let tree = with_variables(&format!("bomb: |\n  {}", aliases(5, 9).replace('\n', "\n  ")));
        let runaways = [
            "{% for a in range(9999) %}{% for b in range(9999) %}{{ 'x' * 9999 }}{% endfor %}{% endfor %}",
            &(repeated("[n.x, n.x]", 60) + "{{ n.x | to_json }}"),
            &repeated("n.x ~ n.x", 60),
            "{{ ''.join(['x' * 99999] * 99999) }}",
            // Each of these keeps results that are far larger than their input.
            &repeated("[n.x, bomb | from_yaml]", 9999),
            &repeated(&format!("[n.x, range(900) | zip_longest({})]", "[],".repeat(900)), 9999),
        ];
        assert_refused(&tree, &runaways, WORK);
    });
}

#[test]
fn work_of_variables_and_lookups() {
    capped(1024, || {
        // 10 MB cost 156,250 units.
        let spend = |megabytes| format!("{{% set _ = 'x' * ({megabytes} * one * 1000000) %}}");
        let many: String = (0..40).map(|n| format!("v{n}: \"{}\"\n", spend(10))).collect();
        let tree = with_variables(&format!("one: 1\nlarge: \"{}\"\n{many}", spend(40)));
        tree.write("part", spend(10));
        let variables = |count| (0..count).map(|n| format!("{{{{ v{n} }}}}")).collect::<String>();
        assert_passes(&tree, &(variables(20) + &spend(40)));
        assert_refused(
            &tree,
            &["{{ large }}", &variables(40), &"{{ lookup('template', 'part') }}".repeat(40)],
            WORK,
        );
    });
}

#[test]
fn output_of_a_template_or_a_filter() {
    capped(1024, || {
        let outputs = [
            "{{ 'x' * 40000000 }}",
            "{% for _ in range(40) %}{{ 'x' * 1000000 }}{% endfor %}",
            "{{ 'a\nb' | indent(99999999999) }}",
            "{{ [1] | to_json(indent=99999999999) }}",
            "{{ range(99999) | join('x' * 99999) }}",
            "{{ ('x' * 30000000) | b64encode | length }}",
            "{{ 'a'.zfill(99999999999) }}",
            "{{ '{:99999999999}'.format(1) }}",
            "{{ '{:}<99999999999}'.format(1) }}",
            "{{ '{a:.99999999999f}'.format(a=1.5) }}",
            "{{ ('{0}' * 9999).format('x' * 999999) }}",
        ];
        let tree = Tree::new(&[]);
        assert_refused(&tree, &outputs, "limit of 32 MiB");
        assert_passes(&tree, "{% set _ = '{{a:99999999999}} {:>3}: 99999999999'.format(1) %}");
    });
}

#[test]
fn members_of_a_list() {
    capped(1024, || {
        let lists = [
            "{{ range(99999) | product(range(99999)) }}",
            &format!("{{{{ range(99999) | zip_longest({}) }}}}", "[],".repeat(999)),
            "{{ ('x' * 30000000) | union([]) }}",
            "{{ ('[' ~ '[],' * 1000000 ~ '[]]') | from_json }}",
            "{{ (',' * 90000000) | split(',') }}",
            "{{ (',' * 90000000).rsplit(',') }}",
            "{{ ('a ' * 40000000).split() }}",
            "{{ ('\n' * 90000000).splitlines() }}",
            "{% set all = [] %}{% for _ in range(999) %}{{ all.extend('x' * 999999) }}{% endfor %}",
        ];
        let tree = Tree::new(&[]);
        assert_refused(&tree, &lists, "limit of 1000000 members");
        assert_refused(&tree, &["{{ range(100001) }}"], "range has too many elements");
    });
}

#[test]
fn size_of_a_template_and_of_what_it_reads() {
    capped(1024, || {
        let tree = Tree::new(&[("part", &format!("{{#{}#}}", " ".repeat(MIB)))]);
        tree.sparse("large", 1 << 32);
        let templates = [
            &" ".repeat(16 * MIB + 1),
            "{% include 'large' %}",
            "{{ lookup('file', 'large') }}",
            "{{ lookup('template', 'large') }}",
            "{% for n in range(2000) %}{% include './' * n ~ 'part' %}{% endfor %}",
        ];
        assert_refused(&tree, &templates, "limit of 16 MiB");
        assert_passes(&tree, "{% for n in range(20) %}{% include 'part' %}{% endfor %}");
    });
}

#[test]
fn tokens_of_a_template() {
    capped(1024, || {
        let templates = [format!("{{{{ [{}] }}}}", "1,".repeat(7 * MIB)), "{{a}}".repeat(3 * MIB)];
        assert_refused(
            &Tree::new(&[]),
            &[&templates[0], &templates[1]],
            "limit of 10000 words and signs in a tag, or 100000 in all",
        );
    });
}

#[test]
fn nesting_in_a_template() {
    capped(1024, || {
        let chain: String = (0..32).map(|n| format!("v{n}: '{{{{ v{} }}}}'\n", n + 1)).collect();
        let tree = with_variables(&(chain + "v32: '{{ none }}'"));
        tree.write("again", "{{ lookup('template', 'again') }}");
        assert_passes(&tree, "{{ v1 }}");
        assert_refused(&tree, &["{{ v0 }}", "{% include 'again' %}"], "more than 32 deep");

        assert_passes(&tree, &(repeated("[n.x]", 200) + "{% set _ = n.x | to_json %}"));
        let values = [
            &(repeated("[n.x]", 201) + "{{ n.x | to_json }}"),
            &(repeated("[n.x]", 99_999) + "{{ n.x }}"),
            "{% set n = namespace() %}{% set n.x = n %}{{ n }}",
        ];
        assert_refused(&tree, &values, "more than 200 deep");

        let calls = [
            "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
            "{% include 'a.j2' %}",
            &format!("{{{{ {}1{} }}}}", "(".repeat(999), ")".repeat(999)),
        ];
        assert_refused(&tree, &calls, "recursion limit");
    });
}

#[test]
fn backtracking_of_a_regular_expression() {
    capped(1024, || {
        let template = r"{{ ('ab' * 40) is match('(a|b|ab)*(?=c)\\1') }}";
        assert_refused(&Tree::new(&[]), &[template], "limit on backtracking");
    });
}

#[test]
fn a_file_of_variables() {
    capped(512, || {
        for (text, expected) in [
            (aliases(30, 2), "more than 1000000 values"),
            (format!("a:\n{}", "-\n".repeat(16 * MIB)), "more than 1000000 values"),
            (aliases(200, 1), "more than 128 deep"),
            ("- ".repeat(MIB), "more than 128 deep"),
        ] {
            assert_has(&with_variables(&text).errors(""), expected);
        }
    });
}

#[test]
fn substitution() {
    capped(512, || {
        let mut tree = with_variables(&format!("MIB: {}\nLINES: \"{}\"", "x".repeat(MIB), r"\n".repeat(MIB)));
        tree.options.envsubst = true;
        let errors = |text: &str| {
            tree.write("a.yaml", text);
            tree.errors("a.yaml")
        };
        for (text, expected) in [
            ("${MIB}".repeat(9999), "limit of 64 MiB"),
            ("${LINES}".repeat(9999), "limit of 64 MiB"),
            ("${MIB//x/${MIB}}".to_owned(), "limit of 64 MiB"),
            (format!("${{X:={}", "${MIB}".repeat(60)).repeat(30) + &"}".repeat(30), "limit of 64 MiB"),
            ("${X:=".repeat(MIB), "more than 32 deep"),
            ("${X:=".to_owned() + &"x".repeat(32 * MIB), "limit of 64 KiB"),
            ("${MIB#${MIB}}".to_owned(), "limit of 64 KiB"),
        ] {
            assert_has(&errors(&text), expected);
        }
        tree.write("a.yaml", config_map(&("${X:=".repeat(32) + "a" + &"}".repeat(32))));
        assert_eq!(tree.names("a.yaml"), ["a"]);
    });
}
