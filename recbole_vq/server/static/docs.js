let schemas;
const resolved = schema => (schema?.$ref ? schemas[schema.$ref.split("/").pop()] : schema);
const jsonOf = message => resolved(message?.content?.["application/json"]?.schema);

function typeOf(schema) {
  if (schema.$ref) return "object";
  if (schema.enum) return schema.enum.map(value => JSON.stringify(value)).join(" or ");
  if (schema.anyOf) return [...new Set(schema.anyOf.filter(each => each.type !== "null").map(typeOf))].join(" or ");
  const most = schema.maxItems ?? schema.maxProperties ?? schema.maxLength ?? schema.maximum;
  return most ? `${schema.type} (up to ${most.toLocaleString("en")})` : schema.type;
}

/** A row for each field, followed by those of the objects that it lists. */
function fieldsOf(schema, prefix = "") {
  return Object.entries(schema?.properties ?? {}).flatMap(([name, field]) => [
    {name: prefix + name, schema: field, description: field.description, required: schema.required?.includes(name)},
    ...fieldsOf(resolved(field.items ?? field.anyOf?.find(each => each.items)?.items), `${prefix}${name}[].`),
  ]);
}

function section(title, fields) {
  const rows = fields.map(({name, schema, description, required}) => element("div", {className: "field"},
    element("dt", {}, element("code", {}, name), required && title !== "Answer" && element("span", {className: "tag"}, "required")),
    element("dd", {},
      description && element("p", {}, description),
      schema.examples && element("p", {}, "As in ", element("code", {className: "example"}, JSON.stringify(schema.examples[0]))),
      element("p", {className: "note"}, typeOf(schema)),
    ),
  ));
  return rows.length ? [element("h3", {}, title), element("dl", {}, ...rows)] : [];
}

function route(path, method, operation) {
  const body = jsonOf(operation.requestBody), verb = method.toUpperCase();
  const example = body?.examples && [
    `curl -X ${verb} ${new URL(`.${path}`, ROOT)}`,
    ...(sessionStorage.getItem("token") ? ['-H "Authorization: Bearer $(cat token.txt)"'] : []),
    "-H 'Content-Type: application/json'",
    `-d '${JSON.stringify(body.examples[0])}'`,
  ].join(" \\\n  ");
  return element("section", {className: "card"},
    element("h2", {}, element("span", {className: "tag reason"}, verb), " ", element("code", {}, path)),
    element("p", {}, operation.description),
    example && element("pre", {}, example),
    ...section("Parameters", operation.parameters ?? []),
    ...section("Body", fieldsOf(body)),
    ...section("Answer", fieldsOf(jsonOf(operation.responses["200"]))),
  );
}

start(async () => {
  const api = await call("openapi.json");
  if (!api) return;
  schemas = api.components.schemas;
  const routes = Object.entries(api.paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, operation]) => route(path, method, operation)));
  byId("routes").replaceChildren(...routes);
});
