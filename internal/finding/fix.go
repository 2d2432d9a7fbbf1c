package finding

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodemedic/nodemedic/internal/quote"
)

// Fix is what to do about a finding. CLI and Terraform are only ever filled by Run, Declare and Note, which quote.
type Fix struct {
	Advice string `json:"advice,omitempty"`
	// CLI holds one shell command a line.
	CLI       string `json:"cli"`
	Terraform string `json:"terraform"`
}

// Advise starts a fix with a sentence.
func Advise(advice string) Fix { return Fix{Advice: advice} }

// orElse parts the advice to follow first from the other ways.
const orElse = "; or else "

// After puts advice to follow first before the fix, which becomes the other way.
func (f Fix) After(advice string) Fix {
	f.Advice = advice + orElse + f.Advice
	return f
}

// First is the advice to follow first, and whether other ways follow it. If so, the commands belong to those.
func (f Fix) First() (advice string, hasOthers bool) {
	advice, _, hasOthers = strings.Cut(f.Advice, orElse)
	return advice, hasOthers
}

// Run adds a command.
func (f Fix) Run(words ...string) Fix {
	f.CLI = appendOnce(f.CLI, "\n", quote.Shell(words...))
	return f
}

// Declare adds a Terraform block.
func (f Fix) Declare(block Block) Fix {
	f.Terraform = appendOnce(f.Terraform, "\n\n", block.render(""))
	return f
}

// Note adds a comment to the Terraform.
func (f Fix) Note(lines ...string) Fix {
	comment := make([]string, len(lines))
	for i, line := range lines {
		comment[i] = "# " + quote.Line(line)
	}
	f.Terraform = appendOnce(f.Terraform, "\n\n", strings.Join(comment, "\n"))
	return f
}

// And adds those of another fix's commands and blocks that f lacks.
func (f Fix) And(other Fix) Fix {
	if f.Advice == "" {
		f.Advice = other.Advice
	}
	f.CLI = appendOnce(f.CLI, "\n", strings.Split(other.CLI, "\n")...)
	f.Terraform = appendOnce(f.Terraform, "\n\n", strings.Split(other.Terraform, "\n\n")...)
	return f
}

func appendOnce(text, separator string, items ...string) string {
	for _, item := range items {
		if text == "" {
			text = item
		} else if item != "" && !slices.Contains(strings.Split(text, separator), item) {
			text += separator + item
		}
	}
	return text
}

// Block is a Terraform block under construction.
type Block struct {
	header     string
	address    string
	attributes [][2]string
	blocks     []Block
}

// Resource starts a resource block. Any text will do as its name.
func Resource(kind, name string) Block {
	name = quote.HCLName(name)
	return Block{header: fmt.Sprintf("resource %q %q", kind, name), address: kind + "." + name}
}

// Nested starts a block that goes inside another.
func Nested(name string) Block { return Block{header: name} }

// Import is the block that adopts what exists under id as a resource.
func Import(resource Block, id string) Block {
	return Nested("import").set("to", resource.address).Text("id", id)
}

// Text sets a string.
func (b Block) Text(name, value string) Block { return b.set(name, quote.HCL(value)) }

// Number sets a number.
func (b Block) Number(name string, value int) Block { return b.set(name, strconv.Itoa(value)) }

// Bool sets a boolean.
func (b Block) Bool(name string, value bool) Block { return b.set(name, strconv.FormatBool(value)) }

// Ref sets an attribute to one of another resource's.
func (b Block) Ref(name string, resource Block, attribute string) Block {
	return b.set(name, resource.address+"."+attribute)
}

// List sets a list of strings.
func (b Block) List(name string, values ...string) Block {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = quote.HCL(value)
	}
	return b.set(name, "["+strings.Join(quoted, ", ")+"]")
}

// Tags sets the tags, if there are any.
func (b Block) Tags(tags map[string]string) Block {
	if len(tags) == 0 {
		return b
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		pairs = append(pairs, quote.HCL(key)+" = "+quote.HCL(tags[key]))
	}
	return b.set("tags", "{ "+strings.Join(pairs, ", ")+" }")
}

// With adds a nested block.
func (b Block) With(nested Block) Block {
	b.blocks = append(slices.Clip(b.blocks), nested)
	return b
}

func (b Block) set(name, expression string) Block {
	b.attributes = append(slices.Clip(b.attributes), [2]string{name, expression})
	return b
}

func (b Block) render(indent string) string {
	width := 0
	for _, attribute := range b.attributes {
		width = max(width, len(attribute[0]))
	}
	lines := []string{indent + b.header + " {"}
	for _, attribute := range b.attributes {
		lines = append(lines, fmt.Sprintf("%s  %-*s = %s", indent, width, attribute[0], attribute[1]))
	}
	for _, nested := range b.blocks {
		lines = append(lines, nested.render(indent+"  "))
	}
	return strings.Join(append(lines, indent+"}"), "\n")
}
