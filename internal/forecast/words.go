package forecast

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot/userdata"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// This file is the last step for all text: stand-ins become addresses, and sensitive values go.

const sensitive = "(sensitive)"

type wording struct {
	run *run
	// secrets come longest first.
	secrets []string
}

func (r *run) wording(clusters []overlay.Key) wording {
	var secrets []string
	for _, resource := range r.Plan.Resources() {
		if read := overlay.Follows(resource) || resource.Type == "aws_iam_policy_document"; !read || resource.Provider != "aws" {
			continue
		}
		for _, secret := range resource.Secrets() {
			if resource.Type == "aws_iam_policy_document" && policyGrammar.MatchString(secret.Text) {
				continue
			}
			secrets = append(secrets, secret.Text)
			for _, part := range partsOf(secret) {
				if !slices.ContainsFunc(clusters, func(key overlay.Key) bool { return key.Name == part || key.Region == part }) {
					secrets = append(secrets, part)
				}
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return wording{r, slices.DeleteFunc(slices.Compact(secrets), func(secret string) bool { return secret == "" })}
}

// policyGrammar matches the words of a policy that are the same in everyone's.
var policyGrammar = regexp.MustCompile(`^(Allow|Deny|true|false|\*|20\d\d-10-17|[a-z0-9-]+:[A-Za-z*]+|[a-z0-9.-]+\.amazonaws\.com(\.cn)?)$`)

// partsOf lists what a finding may quote of a sensitive value: an ARN's name, a policy's values, the facts of user data.
func partsOf(secret tfplan.Secret) []string {
	switch {
	case secret.Attribute == "user_data":
		return factsIn(userdata.Parse(secret.Text))
	case strings.HasPrefix(secret.Text, "arn:"):
		return []string{secret.Text[strings.LastIndexAny(secret.Text, "/:")+1:]}
	case !strings.HasPrefix(strings.TrimSpace(secret.Text), "{"):
		return nil
	}
	var parts []string
	for rest, tokens := secret.Text, json.NewDecoder(strings.NewReader(secret.Text)); ; {
		token, err := tokens.Token()
		if err != nil {
			return parts
		}
		isKey := strings.HasPrefix(strings.TrimSpace(rest[tokens.InputOffset():]), ":")
		if text, isText := token.(string); isText && !isKey && !policyGrammar.MatchString(text) {
			parts = append(parts, text)
		}
	}
}

func factsIn(facts userdata.Facts) []string {
	values := []userdata.Value{facts.Region}
	var parts []string
	for _, join := range []*userdata.Join{facts.Nodeadm, facts.Bootstrap, facts.Bottlerocket, facts.Windows} {
		if join != nil {
			values = append(values, join.Name, join.Endpoint, join.ServiceCIDR)
			parts = slices.Concat(parts, join.ReservedLabels, join.MalformedLabels)
		}
	}
	for _, value := range values {
		if value.Fixed() && value != userdata.Malformed {
			parts = append(parts, string(value))
		}
	}
	return parts
}

func (w wording) text(text string) string {
	text = w.run.planned.InWords(text)
	for _, secret := range w.secrets {
		if len(secret) <= len(text) && strings.Contains(strings.ToLower(text), strings.ToLower(secret)) {
			text = wholeWord(secret).ReplaceAllString(text, "${1}"+sensitive+"${2}")
		}
	}
	return text
}

// shortSecret is the length below which a secret is likely to stand inside other words by chance.
const shortSecret = 6

func wholeWord(secret string) *regexp.Regexp {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(secret, "\uFFFD"))
	if len(secret) >= shortSecret {
		return regexp.MustCompile(`(?i)()` + quoted + `()`)
	}
	return regexp.MustCompile(`(?i)(^|[^a-z0-9])` + quoted + `($|[^a-z0-9])`)
}

func (w wording) texts(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = w.text(text)
	}
	return texts
}

func (w wording) error(err error) error {
	if text := w.text(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

func (w wording) cluster(c result.Cluster) result.Cluster {
	c.Name, c.ClusterReadError = w.text(c.Name), w.text(c.ClusterReadError)
	c.Findings, c.Existing, c.Mended = w.findings(c.Findings), w.findings(c.Existing), w.findings(c.Mended)
	c.Remaining, c.Unchecked = c.Findings, slices.Clone(c.Unchecked)
	for i, unchecked := range c.Unchecked {
		c.Unchecked[i].Lacks = w.texts(unchecked.Lacks)
	}
	return c
}

func (w wording) findings(findings []finding.Finding) []finding.Finding {
	findings = slices.Clone(findings)
	for i := range findings {
		f := &findings[i]
		f.Resource, f.Summary, f.Fix.Advice = w.text(f.Resource), w.text(f.Summary), w.text(w.run.planned.WithPlaceholders(f.Fix.Advice))
		f.Evidence, f.Affects, f.Paths = w.texts(f.Evidence), w.texts(f.Affects), slices.Clone(f.Paths)
		for j, path := range f.Paths {
			f.Paths[j] = finding.Path{To: w.text(path.To), Hops: w.texts(path.Hops), Blocked: w.text(path.Blocked)}
		}
		// Code that has lost a value would not run, and an address put into it would not be quoted.
		f.Fix.Terraform = w.run.planned.InReferences(f.Fix.Terraform)
		for _, code := range []*string{&f.Fix.CLI, &f.Fix.Terraform} {
			if w.text(*code) != *code {
				*code = ""
			}
		}
	}
	return findings
}
