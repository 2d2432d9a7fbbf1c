package cases

import (
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

// twinLaunched adds a Karpenter instance that joined, like those of karpenterStuck.
func twinLaunched(minutes int) launchCase {
	return func(site sample.Site, _ *account.Nodegroup) {
		site.AddKarpenterInstance(sample.NodeRole(site.Account)).LaunchTime = minutesAgo(minutes)
	}
}

const noLead = "no check explains it"

var _ = add(
	karpenterStuck(2, karpenterRole).and(onlyAwsAuth).
		raises("a new role that only an unread aws-auth can let in", unexplainedCode, "suspect: only aws-auth can let role karpenter-node in"),
	karpenterStuck(2, sample.NodeRole).and(onlyAwsAuth).raises("an unread aws-auth that lets the same role's other nodes in", unexplainedCode, noLead),
	bootsFrom(privateImage, nodeConfig()).and(webFailed).
		raises("an own image from which no node joins", unexplainedCode, "is not one of EKS's", "launch one instance from EKS's own image"),
	bootsFrom(al2023Image, nodeConfig()).and(webFailed).raises("EKS's image from which no node joins", unexplainedCode, noLead),
	karpenterStuck(1, sample.NodeRole).and(twinLaunched(5)).raises("an instance whose later twin joined", unexplainedCode, "during its own boot"),
	karpenterStuck(2, sample.NodeRole).and(twinLaunched(600)).raises("instances whose earlier twin joined", unexplainedCode, noLead),
	webFailed.raises("no node shows that STS is on", unexplainedCode, "whether STS is switched on in "+sample.Region),
)
