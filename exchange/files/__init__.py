"""Reading tables from files as people save them. Imports no Django."""
