package state

// Overview is what the last look saw of a cluster, kept so that `nodemedic status` can answer from the table alone.
type Overview struct{}
