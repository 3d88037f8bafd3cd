//! The little of a kind's OpenAPI schema that a save needs.

use std::{borrow::Cow, collections::BTreeMap};

use super::{
    document::{DEEPEST, Json, Nulls},
    write::{canonical, list, object},
};

/// Its nodes refer to each other by position, since built-in types can be recursive. The first is the root.
#[derive(Debug, Default)]
pub struct Schema {
    nodes: Vec<Node>,
    bytes: usize,
}

#[derive(Debug, Default)]
struct Node {
    /// In order of name.
    members: Box<[Member]>,
    /// A list's items, or a map's values.
    rest: Option<u32>,
    keys: Box<[Box<str>]>,
    nullable: bool,
}

#[derive(Debug)]
struct Member {
    name: Box<str>,
    node: u32,
    default: Option<Box<str>>,
    required: bool,
}

/// The schema of one value. Nothing may be known of it.
#[derive(Clone, Copy)]
pub struct Shape<'s> {
    known: Option<(&'s Schema, &'s Node)>,
    default: Option<&'s str>,
}

impl Schema {
    /// From the `/openapi/v3` document of the kind's group version. `None` if that lacks the kind, or if the schema
    /// would take more than `most_bytes`.
    pub fn of_kind(document: Json, kind: &str, most_bytes: usize) -> Option<Self> {
        let named: BTreeMap<_, _> = document.get("components").get("schemas").members().into_iter().collect();
        let is_it = |schema: &&Json| {
            let mut kinds = schema.get("x-kubernetes-group-version-kind").items();
            kinds.any(|served| served.get("kind").as_str().is_some_and(|served| served == kind))
        };
        let root = *named.values().find(is_it)?;
        let mut reader = Reader { named, read: BTreeMap::new(), schema: Self::default(), most_bytes };
        reader.node(root, 0)?;
        Some(reader.schema)
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn root(&self) -> Shape<'_> {
        self.shape(0, None)
    }

    fn shape<'s>(&'s self, node: u32, default: Option<&'s str>) -> Shape<'s> {
        Shape { known: self.nodes.get(node as usize).map(|node| (self, node)), default }
    }
}

impl<'s> Shape<'s> {
    pub fn unknown() -> Self {
        Self { known: None, default: None }
    }

    pub fn member(self, name: &str) -> Self {
        let Some((schema, node)) = self.known else { return Self::unknown() };
        match node.members.binary_search_by(|member| (*member.name).cmp(name)).map(|at| &node.members[at]) {
            Ok(member) => schema.shape(member.node, member.default.as_deref()),
            Err(_) => self.item(),
        }
    }

    pub fn item(self) -> Self {
        self.known.and_then(|(schema, node)| Some(schema.shape(node.rest?, None))).unwrap_or(Self::unknown())
    }

    /// The members that identify an entry of this list.
    pub fn keys(self) -> impl Iterator<Item = &'s str> {
        self.known.into_iter().flat_map(|(_, node)| &node.keys).map(|key| &**key)
    }

    /// Whether the server refuses this object without that member.
    pub fn requires(self, name: &str) -> bool {
        self.known.is_some_and(|(_, node)| {
            let found = node.members.binary_search_by(|member| (*member.name).cmp(name));
            found.is_ok_and(|at| node.members[at].required && node.members[at].default.is_none())
        })
    }

    /// As JSON.
    pub fn default_value(self) -> Option<&'s str> {
        self.default
    }

    pub fn may_be_null(self) -> bool {
        self.known.is_none_or(|(_, node)| node.nullable)
    }
}

/// Leaves out the null members that the schema does not allow, for which a built-in kind would store a zero.
pub fn without_refused_nulls(value: Json, shape: Shape) -> String {
    if value.is_list() {
        return list(value.items().map(|item| without_refused_nulls(item, shape.item())));
    }
    if !value.is_object() {
        return canonical(value, Nulls::Kept);
    }
    let kept = value
        .members()
        .into_iter()
        .filter(|(name, member)| !member.is_unset() || shape.member(name).may_be_null());
    object(kept.map(|(name, member)| (name.clone(), without_refused_nulls(member, shape.member(&name)))))
}

/// Stands for a value of which nothing is known.
const NO_NODE: u32 = u32::MAX;

struct Reader<'d> {
    named: BTreeMap<Cow<'d, str>, Json<'d>>,
    /// The nodes of the named schemas that have been begun.
    read: BTreeMap<String, u32>,
    schema: Schema,
    most_bytes: usize,
}

impl Reader<'_> {
    fn node(&mut self, source: Json, depth: usize) -> Option<u32> {
        if !source.is_object() || depth > DEEPEST {
            return Some(NO_NODE);
        }
        let mut schemas = [source].into_iter().chain(source.get("allOf").items());
        let reference = schemas.find_map(|schema| schema.get("$ref").as_str());
        let Some(name) = reference.as_deref().and_then(|reference| reference.rsplit('/').next()) else {
            return self.fill(source, depth);
        };
        match (self.read.get(name), self.named.get(name).copied()) {
            (Some(known), _) => Some(*known),
            (None, None) => Some(NO_NODE),
            (None, Some(target)) => {
                self.read.insert(name.into(), self.schema.nodes.len() as u32);
                self.fill(target, depth)
            }
        }
    }

    fn fill(&mut self, source: Json, depth: usize) -> Option<u32> {
        let position = self.schema.nodes.len();
        self.schema.nodes.push(Node::default());
        self.spend(size_of::<Node>())?;
        let mut required: Vec<_> = source.get("required").items().filter_map(Json::as_str).collect();
        required.sort_unstable();
        let mut properties: BTreeMap<_, _> =
            required.iter().map(|name| (name.clone(), Json::absent())).collect();
        properties.extend(source.get("properties").members());
        let mut members = Vec::new();
        for (name, property) in properties {
            let default =
                Some(canonical(property.get("default"), Nulls::Kept)).filter(|text| !text.is_empty());
            self.spend(size_of::<Member>() + name.len() + default.as_ref().map_or(0, String::len))?;
            members.push(Member {
                node: self.node(property, depth + 1)?,
                default: default.map(Into::into),
                required: required.binary_search(&name).is_ok(),
                name: name.into(),
            });
        }
        let rest = [source.get("items"), source.get("additionalProperties")]
            .into_iter()
            .find(|rest| rest.is_object());
        let mut keys: Vec<_> = source.get("x-kubernetes-list-map-keys").items().collect();
        keys.extend(keys.is_empty().then(|| source.get("x-kubernetes-patch-merge-key")));
        self.spend(keys.iter().map(|key| size_of::<Box<str>>() + key.text().len()).sum())?;
        self.schema.nodes[position] = Node {
            members: members.into(),
            rest: Some(self.node(rest.unwrap_or(Json::absent()), depth + 1)?).filter(|rest| *rest != NO_NODE),
            keys: keys.into_iter().filter_map(Json::as_str).map(Into::into).collect(),
            nullable: source.get("nullable").text() == "true",
        };
        Some(position as u32)
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.schema.bytes += bytes;
        (self.schema.bytes <= self.most_bytes).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::document::Document, *};

    #[test]
    fn references_are_followed_also_in_a_circle_and_the_size_is_bounded() {
        let port = json!({"allOf": [{"$ref": "#/components/schemas/Port"}], "default": {}});
        let ports = json!({"items": port, "x-kubernetes-list-map-keys": ["port", "protocol"]});
        let text = json!({"components": {"schemas": {
            "Port": {"required": ["port", "protocol"], "properties": {"protocol": {"default": "TCP"}, "next": port}},
            "Service": {"properties": {"ports": ports}, "x-kubernetes-group-version-kind": [{"kind": "Service"}]},
        }}})
        .to_string();
        let document = Document::parse(&text).unwrap();
        let schema = Schema::of_kind(document.root(), "Service", 1 << 20).unwrap();
        let ports = schema.root().member("ports");
        assert_eq!(ports.keys().collect::<Vec<_>>(), ["port", "protocol"]);
        let port = ports.item().member("next").member("next");
        assert!(port.requires("port") && !port.requires("protocol"));
        assert_eq!(port.member("protocol").default_value(), Some(r#""TCP""#));
        assert!(!port.member("protocol").may_be_null() && port.member("other").may_be_null());
        assert!(Schema::of_kind(document.root(), "Service", 100).is_none());
        assert!(Schema::of_kind(document.root(), "Pod", 1 << 20).is_none());
    }
}
