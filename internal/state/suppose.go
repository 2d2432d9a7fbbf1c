package state

import (
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
)

// SupposeChange dates a change that has yet to be made, so that the nodes which joined before it excuse nothing. It is
// for a copy of the state that is never saved.
func (c *Cluster) SupposeChange(id string, at time.Time) { c.setChange(id, finding.Change{At: at}) }
