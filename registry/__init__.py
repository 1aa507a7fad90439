"""Sites, roles, patients, instruments, responses, alerts and audit."""
