package overlay

// Types are the resource types that have a mapping.
func Types() []string {
	var types []string
	for _, m := range mappings() {
		types = append(types, m.resource)
	}
	return types
}
