package finding

// The codes that only the check of a Terraform plan gives.
const (
	UnknownUntilApply    Code = "UnknownUntilApply"
	EntryWouldBeRestored Code = "EntryWouldBeRestored"
)
