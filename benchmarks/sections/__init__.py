"""The benchmark's sections. Each has `measure_section(workspace, domain)`, yielding results."""
