// Reads a JSON array of resources, and writes a list of errors for each.
// Medplum checks structure, formats and invariants; FHIR.js checks the codes of required value sets.
const { readFileSync } = require("node:fs");
const { indexStructureDefinitionBundle, validateResource } = require("@medplum/core");
const { readJson } = require("@medplum/definitions");
const { Fhir } = require("fhir");

for (const name of ["types", "resources"]) indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${name}.json`));
const fhir = new Fhir();

function errorsOf(resource) {
  try {
    validateResource(resource);
  } catch (error) {
    return [error.message];
  }
  return fhir.validate(resource, { errorOnUnexpected: true }).messages
    .filter(({ severity }) => severity === "error" || severity === "fatal")
    .map(({ location, message }) => `${location}: ${message}`);
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(errorsOf)));
