"""Relapse risk that updates at every visit: a landmark model, added to the PREDICTR protocol and no part of it."""
