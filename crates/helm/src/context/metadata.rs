//! `.Chart`: a struct in Helm 3, in which a field that does not exist is an error, and a map in Helm 4.

use moorline_gotemplate::{Field, List, Map, Record, Type, Value, types};

use crate::{Major, chart::Dependency, values::Node};

static CHART: Type = Type {
    fields: &[
        Field::optional("Name", "name"),
        Field::optional("Home", "home"),
        Field::optional("Sources", "sources"),
        Field::optional("Version", "version"),
        Field::optional("Description", "description"),
        Field::optional("Keywords", "keywords"),
        Field::optional("Maintainers", "maintainers"),
        Field::optional("Icon", "icon"),
        Field::optional("APIVersion", "apiVersion"),
        Field::optional("Condition", "condition"),
        Field::optional("Tags", "tags"),
        Field::optional("AppVersion", "appVersion"),
        Field::optional("Deprecated", "deprecated"),
        Field::optional("Annotations", "annotations"),
        Field::optional("KubeVersion", "kubeVersion"),
        Field::optional("Dependencies", "dependencies"),
        Field::optional("Type", "type"),
        Field::new("IsRoot", "IsRoot"),
    ],
    missing_methods: "Metadata",
    ..Type::new("struct { chart.Metadata; IsRoot bool }", "struct")
};

static MAINTAINER: Type = Type {
    fields: &[
        Field::optional("Name", "name"),
        Field::optional("Email", "email"),
        Field::optional("URL", "url"),
    ],
    ..Type::new("*chart.Maintainer", "ptr")
};

static DEPENDENCY: Type = Type {
    fields: &[
        Field::new("Name", "name"),
        Field::optional("Version", "version"),
        Field::new("Repository", "repository"),
        Field::optional("Condition", "condition"),
        Field::optional("Tags", "tags"),
        Field::optional("Enabled", "enabled"),
        Field::optional("ImportValues", "import-values"),
        Field::optional("Alias", "alias"),
    ],
    ..Type::new("*chart.Dependency", "ptr")
};

static MAINTAINERS: Type = Type::new("[]*chart.Maintainer", "slice");
static DEPENDENCIES: Type = Type::new("[]*chart.Dependency", "slice");

pub(super) fn value(node: &Node<'_>, is_root: bool, helm: Major) -> Value {
    let (chart, shape) = (&node.chart.metadata, Shape(helm));
    let maintainers =
        chart.maintainers.iter().map(|person| shape.record(&MAINTAINER, person.iter().map(text).collect()));
    let annotations = chart
        .annotations
        .as_ref()
        .map(|all| all.iter().map(|(key, value)| (key.as_str(), text(value))).collect());
    let fields = vec![
        text(&node.name),
        text(&chart.home),
        shape.strings(&chart.sources),
        text(&chart.version),
        text(&chart.description),
        shape.strings(&chart.keywords),
        shape.list(&MAINTAINERS, maintainers.collect()),
        text(&chart.icon),
        text(&chart.api_version),
        text(&chart.condition),
        text(&chart.tags),
        text(&chart.app_version),
        chart.is_deprecated.into(),
        annotations.unwrap_or_else(Map::nil).as_type(&types::STRING_MAP).into(),
        text(&chart.kube_version),
        shape.list(&DEPENDENCIES, node.dependencies.iter().map(|it| shape.dependency(it)).collect()),
        text(&chart.kind),
        is_root.into(),
    ];
    shape.record(&CHART, fields)
}

fn text(text: impl AsRef<str>) -> Value {
    text.as_ref().into()
}

#[derive(Clone, Copy)]
struct Shape(Major);

impl Shape {
    fn record(self, of_type: &'static Type, values: Vec<Value>) -> Value {
        match self.0 {
            Major::Three => Record::new(of_type, values).into(),
            Major::Four => Map::from_iter(of_type.fields.iter().map(|field| field.name).zip(values)).into(),
        }
    }

    fn list(self, of_type: &'static Type, items: Vec<Value>) -> Value {
        match self.0 {
            Major::Three => List::appended(of_type, items).into(),
            Major::Four => List::from_iter(items).into(),
        }
    }

    fn strings(self, items: &[String]) -> Value {
        self.list(&types::STRINGS, items.iter().map(text).collect())
    }

    fn dependency(self, dependency: &Dependency) -> Value {
        let import = |[child, parent]: &[String; 2]| {
            Map::from_iter([("child", text(child)), ("parent", text(parent))])
                .as_type(&types::STRING_MAP)
                .into()
        };
        let fields = vec![
            text(&dependency.name),
            text(&dependency.version),
            text(&dependency.repository),
            text(&dependency.condition),
            self.strings(&dependency.tags),
            true.into(),
            self.list(&types::LIST, dependency.imports.iter().map(import).collect()),
            text(&dependency.alias),
        ];
        self.record(&DEPENDENCY, fields)
    }
}
