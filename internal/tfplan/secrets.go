package tfplan

// Secret is a value that the plan marks as sensitive.
type Secret struct {
	// Attribute is the name of the attribute that holds it.
	Attribute string
	Text      string
}

// Secrets lists the resource's sensitive values, before and after.
func (r *Resource) Secrets() []Secret {
	secrets := collectSecrets(nil, "", r.change.Before, r.change.BeforeSensitive)
	return collectSecrets(secrets, "", r.change.After, r.change.AfterSensitive)
}

// Resources are all those of the plan, also the ones that do not change.
func (p *Plan) Resources() []*Resource { return p.resources }

func collectSecrets(secrets []Secret, attribute string, value, marks any) []Secret {
	if !marked(marks) {
		return secrets
	}
	whole := marks == true
	switch v := value.(type) {
	case map[string]any:
		for name, field := range v {
			inner := marks
			if !whole {
				inner = object(marks)[name]
			}
			secrets = collectSecrets(secrets, name, field, inner)
		}
	case []any:
		for i, item := range v {
			inner := marks
			if each := list(marks); i < len(each) {
				inner = each[i]
			} else if !whole {
				break
			}
			secrets = collectSecrets(secrets, attribute, item, inner)
		}
	case string, float64:
		if whole && text(v) != "" {
			secrets = append(secrets, Secret{attribute, text(v)})
		}
	}
	return secrets
}
