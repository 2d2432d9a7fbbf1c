// Package tfplan reads the JSON of a saved Terraform or OpenTofu plan: what changes, and where a value that is unknown
// until the apply will come from. It knows nothing of clusters.
package tfplan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/nodemedic/nodemedic/internal/textfile"
)

// MaxBytes is the most that a plan may hold, after decompression. One of 5,000 resources has about 25 MB.
const MaxBytes = 512 << 20

// ErrTooLarge is for a caller that knows the size of the input beforehand.
var ErrTooLarge = errors.New("larger than the limit of " + textfile.Size(MaxBytes))

const showCommand = "`terraform show -json tfplan | nodemedic check -`"

// document is tfjson.Plan without planned_values and most of prior_state, which repeat resource_changes and would
// triple the cost of a large plan.
type document struct {
	FormatVersion   string                          `json:"format_version"`
	Variables       map[string]*tfjson.PlanVariable `json:"variables"`
	ResourceChanges []*tfjson.ResourceChange        `json:"resource_changes"`
	Config          *tfjson.Config                  `json:"configuration"`
	Errored         bool                            `json:"errored"`
	PriorState      struct {
		Values struct {
			RootModule stateModule `json:"root_module"`
		}
	} `json:"prior_state"`

	// These tell a plan from the other things that Terraform writes.
	PlannedValues    present `json:"planned_values"`
	Values           present `json:"values"`
	Lineage          present `json:"lineage"`
	TerraformVersion present `json:"terraform_version"`
}

// present notes that a key is there, and keeps nothing of its value.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// Read reads the output of `terraform show -json PLANFILE`. Its errors hold none of the input, which may be secret.
func Read(r io.Reader) (*Plan, error) {
	data, err := textfile.ReadAll(r, MaxBytes)
	if err != nil {
		return nil, err
	}
	if err := mistakenFor(data[:min(len(data), 4096)]); err != nil {
		return nil, err
	}
	var d document
	if err := textfile.DecodeJSON(data, &d); err != nil {
		if damage, ok := errors.AsType[*textfile.JSONError](err); ok {
			return nil, fmt.Errorf("the plan's JSON is damaged or cut short at line %d, column %d; run %s again", damage.Line, damage.Column, showCommand)
		}
		return nil, errors.New("the plan's JSON is not as Terraform writes it; run " + showCommand + " again")
	}
	if err := d.validate(); err != nil {
		return nil, err
	}
	return newPlan(&d), nil
}

// mistakenFor recognises, by their first bytes, the things that are no single JSON document.
func mistakenFor(head []byte) error {
	var message struct {
		Level present `json:"@level"`
	}
	firstLine, _, _ := bytes.Cut(head, []byte("\n"))
	switch start := bytes.TrimSpace(head); {
	case len(start) == 0:
		return errors.New("it is empty; save the plan with `terraform plan -out tfplan`, and run " + showCommand)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return errors.New("this is a binary plan file; run " + showCommand)
	case json.Unmarshal(firstLine, &message) == nil && bool(message.Level):
		return errors.New("this is the log of `terraform plan -json`, which has no values; add `-out tfplan` to it, and run " + showCommand)
	case bytes.HasPrefix(start, []byte("[command]")):
		return errors.New("setup-terraform's wrapper has added its own lines; set `terraform_wrapper: false`, and run " + showCommand)
	case start[0] != '{':
		return errors.New("this is not the JSON of a plan; save the plan with `terraform plan -out tfplan`, and run " + showCommand)
	}
	return nil
}

func (d *document) validate() error {
	isPlan := bool(d.PlannedValues) || d.ResourceChanges != nil || d.Config != nil
	isState := bool(d.Values || d.Lineage || d.TerraformVersion) || d.FormatVersion != ""
	switch {
	case !isPlan && isState:
		return errors.New("this is a state, not a plan; save the plan with `terraform plan -out tfplan`, and run " + showCommand)
	case !isPlan || d.FormatVersion == "":
		return errors.New("this JSON is not a plan; save the plan with `terraform plan -out tfplan`, and run " + showCommand)
	case (&tfjson.Plan{FormatVersion: d.FormatVersion}).Validate() != nil:
		return fmt.Errorf("the plan has format %.20q, and this nodemedic reads formats 0.1 to 1.x; upgrade it", d.FormatVersion)
	case d.Errored:
		return errors.New("planning failed, so the plan is incomplete; mend what `terraform plan` reports, and check the new plan")
	}
	for i, change := range d.ResourceChanges {
		if change == nil || change.Change == nil || change.Address == "" {
			return fmt.Errorf("resource_changes[%d] has no address or no change; run %s again", i, showCommand)
		}
	}
	return nil
}
