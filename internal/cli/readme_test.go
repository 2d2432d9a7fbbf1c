package cli_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// fenced yields the lines of a page's code blocks of one language.
func fenced(page, language string) []string {
	var lines []string
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)\n```").FindAllStringSubmatch(page, -1) {
		lines = append(lines, strings.Split(block[1], "\n")...)
	}
	return lines
}

func TestReadmeShowsWhatItsCommandsPrint(t *testing.T) {
	s := newShell(t, sample.Managed())
	readme := read(t, filepath.Join(root, "README.md"))
	printed := ""
	for _, line := range fenced(readme, "sh") {
		if strings.HasPrefix(line, "nodemedic demo") {
			printed += s.run(0, "demo").stdout
		}
	}
	if calls := s.Calls(); len(calls) > 0 || printed == "" {
		t.Errorf("the commands printed %d bytes, and called AWS: %v", len(printed), calls)
	}
	printed += s.piping(cutsOff("aws_route.out").JSON()).run(1, "check", "-").stdout
	for _, line := range fenced(readme, "text") {
		if !strings.Contains(printed, line+"\n") {
			t.Errorf("no command prints %q", line)
		}
	}
}

// manual is the README and every page of docs.
func manual(t *testing.T) (readme string, pages []string) {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	return filepath.Join(root, "README.md"), pages
}

// anchors are the names that GitHub gives a page's headings.
func anchors(page string) []string {
	prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(page, "")
	punctuation := regexp.MustCompile(`[^\w -]`)
	var names []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)$`).FindAllStringSubmatch(prose, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme, pages := manual(t)
	for _, page := range pages {
		if !strings.Contains(read(t, readme), "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	readme, pages := manual(t)
	links := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages, readme) {
		for _, link := range links.FindAllStringSubmatch(read(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func TestSettingsPageHasEverySetting(t *testing.T) {
	page := read(t, filepath.Join(root, "docs", "settings.md"))
	for _, field := range reflect.VisibleFields(reflect.TypeFor[config.Settings]()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !strings.Contains(page, "\n| `"+key+"` |") {
			t.Errorf("docs/settings.md has no row for %s", key)
		}
	}
}

// With --help a command does nothing, but still refuses a flag that it does not have.
func TestManualPrintsOnlyCommandsAndFlagsThatExist(t *testing.T) {
	s := newShell(t, sample.Empty())
	readme, pages := manual(t)
	printed := regexp.MustCompile("(?m)(?:^|`|\\| )nodemedic ([^`#|>\n]+)")
	for _, page := range append(pages, readme) {
		text := read(t, page)
		spans := regexp.MustCompile("`nodemedic [^`\n]+`").FindAllString(text, -1)
		for _, line := range append(fenced(text, "sh"), spans...) {
			for _, command := range printed.FindAllStringSubmatch(line, -1) {
				args := strings.Fields(command[1])
				if args[0] == "completion" { // cobra's own help has tabs, which the shell here refuses
					continue
				}
				s.run(0, append(args, "--help")...).prints("nodemedic " + args[0])
			}
		}
	}
}
