"""Import, export, REST and FHIR."""
