package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/textfile"
)

// maxAWSConfig is room for tens of thousands of profiles.
const maxAWSConfig = 16 << 20

// profilesFlag holds each --profiles as it was given.
type profilesFlag []string

func (f *profilesFlag) String() string { return strings.Join(*f, ",") }
func (f *profilesFlag) Type() string   { return "NAMES" }
func (f *profilesFlag) given() bool    { return len(*f) > 0 }

func (f *profilesFlag) Set(value string) error {
	for name := range strings.SplitSeq(value, ",") {
		if name = strings.TrimSpace(name); name == "" { // an unset shell variable must not drop an account in silence
			return errors.New("a name in it is empty")
		}
		*f = append(*f, name)
	}
	return nil
}

func (f *profilesFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(f, "profiles", "read the accounts of these AWS profiles: `NAMES` with commas between, or a glob such as 'prod-*'")
	_ = cmd.RegisterFlagCompletionFunc("profiles", func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		names, _ := configuredProfiles() // there is nowhere to say so
		return completions(names, prefix)
	})
}

// expand keeps the order in which they were given. A plain name that is not configured stays, and fails on its own.
func (f *profilesFlag) expand() ([]string, error) {
	configured, unreadable := configuredProfiles()
	var names []string
	for _, pattern := range *f {
		matched := []string{pattern}
		if strings.ContainsAny(pattern, "*?[") && !slices.Contains(configured, pattern) {
			var err error
			if matched, err = matchProfiles(pattern, configured); cmp.Or(unreadable, err) != nil {
				return nil, cmp.Or(unreadable, err)
			}
		}
		for _, name := range matched {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func matchProfiles(glob string, configured []string) ([]string, error) {
	if _, err := path.Match(glob, ""); err != nil {
		return nil, fmt.Errorf("%.80q in --profiles is not a valid glob", glob)
	}
	// Tools name profiles ACCOUNT/ROLE, and a slash there is no more special than a dash.
	flat := strings.NewReplacer("/", "\x00").Replace
	var names []string
	for _, name := range configured {
		if matched, _ := path.Match(flat(glob), flat(name)); matched {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no profile of the AWS configuration matches %.80q; %s", glob, otherNames(strings.Trim(glob, "*"), configured))
	}
	return names, nil
}

func awsConfigFiles() (config, credentials string) {
	return cmp.Or(os.Getenv("AWS_CONFIG_FILE"), awsconfig.DefaultSharedConfigFilename()),
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), awsconfig.DefaultSharedCredentialsFilename())
}

// iniSection is "[name]" or "[kind name]", as the SDK reads them. The SDK itself cannot list profiles.
var iniSection = regexp.MustCompile(`(?m)^[ \t]*\[[ \t]*(?:([^\s\]#;]+)[ \t]+)?([^\s#;][^\r\n#;]*?)[ \t]*\][ \t]*(?:[#;].*)?\r?$`)

// configuredProfiles lists the profiles of both files, in order of name.
func configuredProfiles() ([]string, error) {
	config, credentials := awsConfigFiles()
	configText, err1 := readOptional(config)
	credentialsText, err2 := readOptional(credentials)
	var names []string
	for _, section := range iniSection.FindAllStringSubmatch(configText, -1) {
		if kind, name := section[1], section[2]; kind == "profile" || kind+name == "default" {
			names = append(names, name)
		}
	}
	for _, section := range iniSection.FindAllStringSubmatch(credentialsText, -1) {
		if kind, name := section[1], section[2]; kind != "profile" {
			names = append(names, strings.TrimSpace(kind+" "+name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), errors.Join(err1, err2)
}

// readOptional takes a file that does not exist for an empty one.
func readOptional(name string) (string, error) {
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", inFile(name, err)
	}
	defer file.Close()
	text, err := textfile.ReadAll(file, maxAWSConfig)
	if err != nil {
		return "", inFile(name, err)
	}
	return string(text), nil
}

// sourceProfile is the profile at the end of a chain of roles, which holds the credentials.
func sourceProfile(cfg aws.Config) awsconfig.SharedConfig {
	for _, source := range cfg.ConfigSources {
		if shared, ok := source.(awsconfig.SharedConfig); ok {
			for shared.Source != nil {
				shared = *shared.Source
			}
			return shared
		}
	}
	return awsconfig.SharedConfig{}
}

// howToSignIn is the advice for credentials that have expired.
func howToSignIn(cfg aws.Config) string {
	switch source := sourceProfile(cfg); {
	case source.SSOSessionName != "" || source.SSOStartURL != "":
		return "sign in with " + quote.Shell("aws", "sso", "login", "--profile", source.Profile)
	case source.LoginSession != "":
		return "sign in with " + quote.Shell("aws", "login", "--profile", source.Profile)
	case source.CredentialProcess != "":
		return fmt.Sprintf("sign in to the credential_process of the profile %q", source.Profile)
	default:
		return fmt.Sprintf("put new keys in the profile %q, with aws configure or the tool that wrote them", source.Profile)
	}
}

// withProfile has the commands of a result's fixes act on the account in which their faults were found.
func (a *app) withProfile(c result.Cluster) result.Cluster {
	if a.profile == "" {
		return c
	}
	c.Profile, c.Findings = a.profile, slices.Clone(c.Findings)
	for i, f := range c.Findings {
		c.Findings[i].Fix = forProfile(f.Fix, a.profile)
	}
	return c
}

func forProfile(fix finding.Fix, profile string) finding.Fix {
	lines := strings.Split(fix.CLI, "\n")
	for i, line := range lines {
		if program, _, _ := strings.Cut(line, " "); slices.Contains([]string{"aws", "eksctl", "nodemedic"}, program) {
			lines[i] += " " + quote.Shell("--profile", profile)
		}
	}
	fix.CLI = strings.Join(lines, "\n")
	return fix
}
