"""Scale quality: how well the mood questionnaires measure this registry’s patients."""
