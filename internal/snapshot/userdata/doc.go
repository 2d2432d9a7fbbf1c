// Package userdata reads what an instance's user data says about joining a cluster.
// User data often holds secrets, so only Facts leave this package: no text of a parser's error, and no value
// that lacks the shape of what it claims to be.
//
// # What is read
//
//   - base64 and gzip, in any order. A byte order mark and CRLF are ignored.
//   - MIME, also nested. nodeadm needs the header on the first line, and looks only at the outermost parts.
//   - A NodeConfig, as nodeadm reads it: only the first document of a part. A value of the wrong type, another
//     apiVersion or broken containerd TOML is a fault, and an unknown key is not. Later parts win, and kubelet's flags
//     add up. A file that a script writes comes too late to name the cluster, unless the script runs nodeadm init.
//   - Shell, which is parsed and never run. Calls of bootstrap.sh and nodeadm init count, as do heredocs that hold a
//     NodeConfig or a script. Comments and echoed text do not.
//   - cloud-config's write_files, bootcmd and runcmd.
//   - Bottlerocket's settings.kubernetes and settings.aws, and the call of Start-EKSBootstrap.ps1 on Windows.
//   - An EC2NodeClass's userData, as Karpenter wraps it for the amiFamily.
//
// # What is not held against a node
//
// A shell variable is followed if it is assigned once, on every path to its use, with no source or eval between. Any
// other value that the node works out is unknown. User data that runs something unseen, such as a downloaded script,
// #include, Ansible or a bootstrap container, may join the node that way. A script for several systems may call
// bootstrap.sh under a condition, which is no fault on AL2023 while a NodeConfig joins the node.
//
// # Limits
//
// Past one of these, nothing of the user data is used: 256 KiB, also for all that is decompressed; 12 layers of
// encodings, parts and written scripts; 500 levels of nesting in a script or in YAML; and 20,000 YAML values with
// aliases expanded, or brackets in TOML.
package userdata
