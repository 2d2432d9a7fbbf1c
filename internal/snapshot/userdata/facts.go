package userdata

import (
	"slices"
	"strconv"
)

// The limits. EC2 takes 16 KiB of user data, which only compression can stretch.
const (
	// MaxBytes bounds the user data, and all that is decompressed from it.
	MaxBytes = 256 << 10
	// MaxLayers bounds how deep encodings, MIME parts and scripts that write scripts may lie inside each other.
	MaxLayers = 12
	// MaxDepth bounds the nesting of one script's or YAML document's syntax.
	MaxDepth = 500
	// MaxNodes bounds the values of a YAML document with its aliases expanded, and a TOML document's brackets.
	MaxNodes = 20_000
)

// Format is the language that bootstraps the node.
type Format string

// The formats. User data that holds a NodeConfig and scripts is a NodeConfig.
const (
	None       Format = ""
	Shell      Format = "shell"
	NodeConfig Format = "nodeadm"
	TOML       Format = "toml"
	PowerShell Format = "powershell"
	Other      Format = "other"
)

// Facts is all that is kept of user data.
type Facts struct {
	Format Format
	// Problem says why the user data, or a part of it, does not parse.
	Problem string
	// InstanceIDNodeName is set when nodes are named by instance ID: by nodeadm's feature gate of that name, or by
	// Bottlerocket's hostname-override-source.
	InstanceIDNodeName bool
	// CallsBootstrap is set when AL2's bootstrap.sh is run.
	CallsBootstrap bool
	// BootstrapInBranch is set when every such call stands under a condition, as in a script for several systems.
	BootstrapInBranch bool
	// HasEndpointAndCA is set when both are given, so that bootstrap.sh need not call eks:DescribeCluster.
	HasEndpointAndCA bool
	// Proxy is set when the node is told to use an HTTP proxy.
	Proxy bool

	// Fault and Line are what Problem spells out. Line counts from the start of the part, and may be 0.
	Fault Fault
	Line  int
	// MIME is set for a multipart document.
	MIME bool
	// Opaque is set when the node runs something that cannot be seen from here, and that may join it.
	Opaque bool
	// RunsNodeadm is set when a script runs `nodeadm init` itself.
	RunsNodeadm bool
	// ClusterInFile is set when a setting that nodeadm needs at boot stands only in a file that the user data writes.
	ClusterInFile bool
	// LaterNodeConfig is set when a part holds a further NodeConfig after its first YAML document.
	LaterNodeConfig bool
	// Region is Bottlerocket's settings.aws.region.
	Region Value
	// OwnAWSConfig is set when Bottlerocket's settings.aws.config is given and asks for no FIPS endpoints. It replaces
	// the default, with which a FIPS variant does ask for them.
	OwnAWSConfig bool

	// What each way of joining is told: the merged NodeConfigs, AL2's bootstrap.sh, Bottlerocket's
	// settings.kubernetes and Windows' Start-EKSBootstrap.ps1. One that is not used is nil.
	Nodeadm, Bootstrap, Bottlerocket, Windows *Join
}

// Fault is a kind of problem. Its value is a sentence's worth of explanation.
type Fault string

// The faults that leave nothing else known.
const (
	OverLimit     Fault = "it is larger, or nested deeper, than nodemedic reads"
	BrokenGzip    Fault = "its gzip stream is damaged"
	BrokenMIME    Fault = "its MIME structure is broken: a header, a boundary or the closing boundary is wrong"
	UnknownFormat Fault = "it is in no format that a node reads: a script must start with #!"
)

// The faults of one part.
const (
	BrokenNodeConfig   Fault = "its NodeConfig is not valid YAML"
	NotNodeConfig      Fault = "its NodeConfig lacks kind NodeConfig or apiVersion node.eks.aws/v1alpha1"
	MistypedNodeConfig Fault = "its NodeConfig has a value of the wrong type, such as a quoted true or text for a list"
	StrayNodeConfig    Fault = "its NodeConfig is in a MIME part whose Content-Type is not application/node.eks.aws"
	NestedNodeConfig   Fault = "its NodeConfig is in a multipart inside another, where nodeadm does not look"
	BrokenContainerd   Fault = "its NodeConfig's containerd.config is not valid TOML"
	OutpostWithoutID   Fault = "its NodeConfig sets cluster.enableOutpost and no cluster.id"
	LateMIME           Fault = "a blank line or a space stands before its MIME header"
	UnquotedBoundary   Fault = "its MIME boundary needs quotes, for nodeadm if not for cloud-init"
	BrokenCloudConfig  Fault = "its cloud-config is not valid YAML"
	BrokenScript       Fault = "its shell script has a syntax error"
	BrokenTOML         Fault = "its settings are not valid TOML, or one has a value of the wrong type"
	BrokenPowerShell   Fault = "its PowerShell leaves a tag, a quote or a comment open"
)

// Total reports whether the fault leaves nothing else known.
func (f Fault) Total() bool {
	return f == OverLimit || f == BrokenGzip || f == BrokenMIME || f == UnknownFormat
}

// StopsNodeadm reports whether nodeadm gives up on all of the user data for this fault of one part, whatever its other parts say.
func (f Fault) StopsNodeadm() bool {
	return slices.Contains([]Fault{BrokenNodeConfig, NotNodeConfig, MistypedNodeConfig, BrokenContainerd, OutpostWithoutID}, f)
}

// Parse reads user data as EC2 returns it, in base64, or as it was written.
func Parse(data string) Facts {
	r := reader{room: MaxBytes}
	if len(data) > MaxBytes {
		r.fail(OverLimit, 0)
	} else {
		r.document([]byte(data))
	}
	return r.conclude()
}

// reader gathers the facts of one piece of user data.
type reader struct {
	Facts
	// room is how much more may be decompressed.
	room   int
	layers int
	// written is set inside a file that the user data writes, which may be changed before it is used.
	written bool
	// multiparts counts those that are open.
	multiparts int
	// atBoot is what nodeadm is told before any script has run.
	atBoot             Join
	outpost, clusterID bool
}

// fail keeps the first fault, unless a total one follows.
func (r *reader) fail(fault Fault, line int) {
	switch {
	case r.written && fault != OverLimit:
		r.Opaque = true
	case r.Fault == "", fault.Total() && !r.Fault.Total():
		r.Fault, r.Line = fault, line
		if line == 1 { // where parsers also put what they cannot place
			r.Line = 0
		}
	}
}

// within runs read one layer further in.
func (r *reader) within(read func()) {
	if r.layers == MaxLayers {
		r.fail(OverLimit, 0)
	}
	if r.Fault.Total() {
		return
	}
	r.layers++
	read()
	r.layers--
}

// saw notes a part's format, unless a more telling one is known.
func (r *reader) saw(format Format) {
	if r.Format == None || r.Format == Other || format == NodeConfig {
		r.Format = format
	}
}

func (r *reader) conclude() Facts {
	if r.outpost && !r.clusterID {
		r.fail(OutpostWithoutID, 0)
	}
	f := r.Facts
	for s := clusterName; s <= serviceCIDR && f.Nodeadm != nil; s++ {
		if f.Nodeadm.field(s).Given() && !r.atBoot.field(s).Given() {
			f.ClusterInFile = true
		}
	}
	if f.Fault.Total() {
		f = Facts{Format: Other, Fault: f.Fault}
	}
	f.Problem = string(f.Fault)
	if f.Line > 0 {
		f.Problem += " near line " + strconv.Itoa(f.Line)
	}
	f.CallsBootstrap = f.Bootstrap != nil
	for _, join := range []*Join{f.Nodeadm, f.Bottlerocket, f.Windows, f.Bootstrap} {
		if join != nil {
			f.HasEndpointAndCA = join.Endpoint.Given() && join.CA.Given()
		}
	}
	return f
}
