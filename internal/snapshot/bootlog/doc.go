// Package bootlog reduces what a node wrote while it booted, on its console or in its journal, to a few facts. Of the
// text it keeps one line, with secrets masked. It opens nothing.
//
// A failure stands until a later line shows that the boot got past it, and is then harmless. The outcomes are:
//
//   - fatal: nodeadm, bootstrap.sh or a unit that Bottlerocket needs gives up, kubelet exits on a flag, or the kernel
//     panics.
//   - retrying: nodeadm is at its fifth attempt after 90 s or its eighth on EC2, kubelet cannot reach the endpoint, or
//     the sandbox image fails three times.
//   - unauthorized: the cluster does not know kubelet's role.
//   - forbidden: the cluster refuses the node's name or a label.
//   - doubtful: the user's own script fails, nodeadm retries a few times, or kubelet is refused in its first minute,
//     and the log says no more. This is a warning, and the four above are errors.
//
// Once a node has registered, kubelet's refusals and timeouts count when they last for a minute. "node not found"
// never counts, and lines that set -x prints are skipped.
//
// The line that is kept is cut to 400 bytes. Masking replaces values after names such as password and token, the
// values of environment variables, credentials and queries in URLs, access key IDs, and long words that hold digits.
// It goes by shape, so a short secret with no such name before it gets through.
package bootlog
