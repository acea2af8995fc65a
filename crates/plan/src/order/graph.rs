//! The graph along which objects are applied.

use std::cmp::Reverse;

use moorline_manifest::Meta;

use super::{
    depends_on::{self, DEPENDS_ON},
    implicit::Needs,
};
use crate::{Desired, Problem};

/// What one object waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    /// The index in the input of the object that comes first.
    pub on: usize,
    /// It has to be ready, and not only accepted.
    pub ready: bool,
}

/// For each object of the input, by index, what it waits for. It has no cycle, and leaves hooks out.
#[derive(Debug)]
pub struct Graph {
    edges: Vec<Vec<Edge>>,
}

impl Graph {
    /// Finds the edges that kinds imply and that `config.kubernetes.io/depends-on` states.
    pub fn new(input: &[Desired]) -> Result<Self, Vec<Problem>> {
        let needs = Needs::new(input);
        let is_hook = |index: usize| input.get(index).is_some_and(|desired| desired.hook().is_some());
        let mut problems = Vec::new();
        let mut edges = Vec::with_capacity(input.len());
        for desired in input {
            let mut own: Vec<_> =
                needs.accepted_before(desired).into_iter().map(|on| Edge { on, ready: false }).collect();
            own.extend(needs.crd_of(desired).map(|on| Edge { on, ready: true }));
            for target in stated(desired, &needs) {
                match target {
                    Ok(on) => own.push(Edge { on, ready: true }),
                    Err(fault) => problems.push(Problem::in_annotation(desired.object(), DEPENDS_ON, fault)),
                }
            }
            own.retain(|edge| !is_hook(edge.on));
            own.sort_unstable();
            own.dedup();
            edges.push(own);
        }
        let graph = Self { edges };
        let cycle: Vec<_> = graph.cycle().into_iter().filter_map(|index| input.get(index)).collect();
        if let Some(culprit) =
            cycle.iter().find(|desired| desired.object().annotation(DEPENDS_ON).is_some()).or(cycle.first())
        {
            let names: Vec<_> =
                cycle.iter().chain(cycle.first()).map(|desired| desired.id().to_string()).collect();
            let fault = format!("drop an entry, since these wait for each other: {}", names.join(" -> "));
            problems.push(Problem::in_annotation(culprit.object(), DEPENDS_ON, fault));
        }
        if problems.is_empty() { Ok(graph) } else { Err(problems) }
    }

    /// What the object at `index` waits for.
    pub fn edges(&self, index: usize) -> &[Edge] {
        self.edges.get(index).map_or(&[], Vec::as_slice)
    }

    /// The wave in which each object is applied: its own, or that of an earlier object which cannot do without it.
    pub fn waves(&self, input: &[Desired]) -> Vec<i64> {
        let mut waves: Vec<_> = input.iter().map(Desired::wave).collect();
        let mut open: Vec<_> = (0..input.len()).collect();
        // From the earliest wave on, so that each object is moved only once.
        open.sort_by_key(|index| Reverse(waves[*index]));
        while let Some(index) = open.pop() {
            for edge in self.edges(index) {
                let is_needed = edge.ready || input.get(edge.on).is_some_and(|it| it.id().is_namespace());
                if is_needed && waves.get(edge.on) > Some(&waves[index]) {
                    waves[edge.on] = waves[index];
                    open.push(edge.on);
                }
            }
        }
        waves
    }

    /// One cycle, if there is any. The search keeps its own stack, since a chain can be as long as the input.
    fn cycle(&self) -> Vec<usize> {
        #[derive(Clone, Copy, PartialEq)]
        enum Seen {
            Never,
            OnPath,
            Done,
        }
        let mut seen = vec![Seen::Never; self.edges.len()];
        for start in 0..self.edges.len() {
            let mut path = vec![(start, self.edges(start).iter())];
            while let Some((node, rest)) = path.last_mut() {
                seen[*node] = Seen::OnPath;
                match rest.find(|edge| seen[edge.on] != Seen::Done).map(|edge| edge.on) {
                    Some(next) if seen[next] == Seen::OnPath => {
                        return path.iter().map(|(node, _)| *node).skip_while(|node| *node != next).collect();
                    }
                    Some(next) => path.push((next, self.edges(next).iter())),
                    None => {
                        seen[*node] = Seen::Done;
                        path.pop();
                    }
                }
            }
        }
        Vec::new()
    }
}

fn stated<'a>(desired: &'a Desired, needs: &'a Needs) -> impl Iterator<Item = Result<usize, String>> {
    depends_on::parse(desired.object().annotation(DEPENDS_ON)).map(|target| match target {
        Ok(id) => {
            needs.index_of(&id).ok_or_else(|| format!("{id} is not in the input; add it, or drop this entry"))
        }
        Err(entry) => {
            Err(format!("{entry:?} is neither GROUP/namespaces/NAMESPACE/KIND/NAME nor GROUP/KIND/NAME"))
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::desired;

    fn depending(name: &str, on: &str) -> Desired {
        desired("v1", "ConfigMap", "n", name, json!({"metadata": {"annotations": {DEPENDS_ON: on}}}))
    }

    #[test]
    fn kinds_imply_edges() {
        let rbac = "rbac.authorization.k8s.io/v1";
        let pod = json!({"metadata": {"labels": {"app": "web"}},
                         "spec": {"serviceAccountName": "sa", "volumes": [{"configMap": {"name": "used"}}]}});
        let binding = json!({"roleRef": {"kind": "Role", "name": "r"}, "subjects": [{"kind": "ServiceAccount", "name": "sa"}]});
        let webhooks =
            json!({"webhooks": [{"clientConfig": {"service": {"namespace": "n", "name": "svc"}}}]});
        let crd = json!({"spec": {"group": "x.dev", "names": {"kind": "Widget"}}});
        type Case = (&'static str, &'static str, &'static str, &'static str, Value, &'static [usize]);
        let cases: [Case; 11] = [
            ("v1", "Namespace", "", "n", json!({}), &[]),
            ("v1", "ConfigMap", "n", "used", json!({}), &[0]),
            ("v1", "ConfigMap", "n", "unused", json!({}), &[0]),
            ("v1", "ServiceAccount", "n", "sa", json!({}), &[0]),
            (rbac, "Role", "n", "r", json!({}), &[0]),
            (rbac, "RoleBinding", "n", "b", binding, &[0, 4]),
            ("apps/v1", "Deployment", "n", "web", json!({"spec": {"template": pod}}), &[0, 1, 3, 5]),
            ("v1", "Service", "n", "svc", json!({"spec": {"selector": {"app": "web"}}}), &[0]),
            ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "w", webhooks, &[6, 7]),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets.x.dev", crd, &[]),
            ("x.dev/v1", "Widget", "n", "w", json!({}), &[0, 9]),
        ];
        let input: Vec<_> = cases
            .iter()
            .map(|(v, kind, ns, name, rest, _)| desired(v, kind, ns, name, rest.clone()))
            .collect();
        let graph = Graph::new(&input).unwrap();
        for (index, (_, kind, .., expected)) in cases.iter().enumerate() {
            assert_eq!(
                graph.edges(index).iter().map(|edge| edge.on).collect::<Vec<_>>(),
                *expected,
                "{kind}"
            );
            assert!(
                graph.edges(index).iter().all(|edge| edge.ready == (edge.on == 9)),
                "only a CRD is awaited"
            );
        }
    }

    #[test]
    fn a_stated_edge_waits_for_readiness() {
        let input = [depending("a", " /namespaces/n/ConfigMap/b ,"), depending("b", "")];
        assert_eq!(Graph::new(&input).unwrap().edges(0), [Edge { on: 1, ready: true }]);
    }

    #[test]
    fn faults_in_stated_edges_are_listed_together() {
        let input = [
            depending("a", "/namespaces/n/ConfigMap/b"),
            depending("b", "/namespaces/n/ConfigMap/a"),
            depending("c", "nonsense, apps/namespaces/n/Deployment/absent"),
        ];
        let problems: Vec<_> =
            Graph::new(&input).unwrap_err().into_iter().map(|problem| problem.message).collect();
        assert!(problems[0].contains(r#""nonsense" is neither"#));
        assert!(problems[1].contains("Deployment n/absent is not in the input; add it"));
        assert!(problems[2].ends_with("ConfigMap n/a -> ConfigMap n/b -> ConfigMap n/a"));
    }
}
