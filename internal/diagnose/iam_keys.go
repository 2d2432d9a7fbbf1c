package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/snapshot/trust"
)

func volumeKeyCheck() *Check {
	return &Check{
		Code: volumeKeyUnusable,
		Doc: "The KMS key of a node's volume, or the account's default key for EBS, is gone or disabled, " +
			"or the role that launches the nodes may not use it. Instances then terminate as they start. " +
			"Karpenter encrypts its volumes even where the account does not. " +
			"If nodemedic cannot find the role of Karpenter's controller, it sees that role's lack of access only after a launch has failed.",
		Quiet:  "The key is AWS's own, or its policy, a grant or the launcher's own policies allow its use.",
		Remedy: "Enable the key, or grant its use to Auto Scaling's service-linked role, Karpenter's role or, for Auto Mode, the cluster role.",
		Needs:  []snapshot.Part{snapshot.GroupsPart, snapshot.KeysPart},
		Uses: append(controllerSources(),
			snapshot.DefaultKeyPart, snapshot.TemplatesPart, snapshot.ImagesPart, snapshot.ClusterPermissionsPart, snapshot.KarpenterPermissionsPart),
		HiddenBy: []finding.Code{clusterRoleInvalid},
		Changes:  []string{"DisableKey", "ScheduleKeyDeletion", "PutKeyPolicy", "RevokeGrant"},
		Run:      checkVolumeKeys,
	}
}

func checkVolumeKeys(p *Pass) {
	for _, g := range p.LiveGroups() {
		uses, explained := p.VolumeKeys(g), false
		for _, use := range uses {
			key, known := p.IAM.Keys[use.ID]
			if !known || key.AWSManaged {
				continue
			}
			problem, fix := p.keyProblem(key, p.Launcher(g))
			if problem == "" {
				if p.Launcher(g) == "" {
					p.Lacks("whether the role that launches "+g.Name+" may use its KMS key", g.Name)
				}
				continue
			}
			explained = true
			draft := p.Raise(cmp.Or(key.ARN, use.ID), "KMS key "+use.ID+" "+problem).Affects(g.Name).Saw(p.whyKey(g, use)).Fix(fix)
			_, classSeen := p.EC2NodeClassOf(g)
			hasNodeClass := g.Kind == snapshot.Karpenter || g.Kind == snapshot.AutoMode
			switch _, failed := g.EndedByKey(); {
			case failed:
			case use.Source == "" && hasNodeClass && !classSeen && len(g.Instances) > 0:
				draft.Is(opaque).Stops(progress.Running).Saw(g.Name + " has running nodes, and its NodeClass may name another key")
			case g.Kind == snapshot.Karpenter && key.State == "Enabled": // the controller's role was told by a name
				draft.Is(excusable).Stops(progress.Running)
			}
		}
		if instance, failed := g.EndedByKey(); failed && !explained {
			p.raiseEndedByKey(g, instance, uses)
		}
	}
}

func (p *Pass) whyKey(g snapshot.Group, use snapshot.VolumeKey) string {
	switch {
	case use.Source != "":
		return use.Source + " encrypts a volume with it"
	case g.Kind == snapshot.Karpenter:
		return "it is the account's default key for EBS in " + p.Region + ", which Karpenter's volumes get unless the EC2NodeClass names another"
	}
	return "it is the account's default key for EBS in " + p.Region
}

// raiseEndedByKey is for a key that looks usable, or is unknown, and ends instances all the same.
func (p *Pass) raiseEndedByKey(g snapshot.Group, instance snapshot.Instance, uses []snapshot.VolumeKey) {
	resource, key, first := cmp.Or(g.ARN, g.Name), "their volume's KMS key", "check that the key is enabled, and "
	if len(uses) == 1 {
		resource, key = uses[0].ID, "KMS key "+uses[0].ID
		if p.IAM.Keys[uses[0].ID].State == "Enabled" {
			first = "the key is enabled, so "
		}
	}
	launcher := cmp.Or(p.Launcher(g), "the role that launches the nodes")
	if g.Kind == snapshot.Karpenter && p.Launcher(g) == "" {
		launcher = "the role of " + controllerName + ", not to the nodes' role"
	}
	draft := p.Raise(resource, "instances of "+g.Name+" end at launch because "+key+" cannot be used").Affects(g.Name).
		Saw(instance.ID + " ended with " + cmp.Or(instance.StateReason, instance.StateCode)).
		Fix(finding.Advise(first + "allow " + strings.Join(volumeKeyActions(), ", ") + " on it, through EC2 alone (kms:ViaService), to " + launcher))
	if len(uses) == 1 {
		draft.Saw(p.whyKey(g, uses[0]))
	}
}

func volumeKeyActions() []string {
	return []string{"kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncrypt*"}
}

// keyProblem is "" for a key that the launcher can use, or may be able to.
func (p *Pass) keyProblem(key snapshot.Key, launcher string) (string, finding.Fix) {
	enable := p.aws("kms", "enable-key", "--key-id", key.ARN)
	switch {
	case key.Missing:
		return "does not exist in " + p.Region, finding.Advise("encrypt the volumes with another key")
	case key.State == "Disabled":
		return "is disabled", finding.Advise("enable the key, unless it was disabled on purpose: then encrypt the volumes with another").Run(enable...)
	case key.State == "PendingDeletion":
		return "is to be deleted", finding.Advise("unless the deletion was meant, cancel it and enable the key; otherwise encrypt the volumes with another").
			Run(p.aws("kms", "cancel-key-deletion", "--key-id", key.ARN)...).Run(enable...)
	case slices.Contains([]string{"PendingImport", "PendingReplicaDeletion", "Unavailable"}, key.State):
		return "is in the state " + key.State, finding.Advise("make the key usable again, or encrypt the volumes with another")
	case launcher == "" || !p.closedTo(key, launcher):
		return "", finding.Fix{}
	case key.OpenTo(launcher) == trust.Denied:
		return "is denied to " + arn.Name(launcher) + ", which launches the nodes", finding.Advise("encrypt the volumes with another key, or ask this one's owner to exempt the role from its Deny")
	}
	return "is closed to " + arn.Name(launcher) + ", which launches the nodes", p.openKey(key, launcher)
}

// openKey prefers a policy of the role's own, which unlike a grant can limit the key's use to EC2.
func (p *Pass) openKey(key snapshot.Key, launcher string) finding.Fix {
	const proviso = "if this key is meant for the nodes' volumes, "
	if key.Delegates(launcher) {
		for _, d := range p.denialsOf(snapshot.KeyDuty(launcher, key.ARN)) {
			if d.obstacle == outsideBoundary || d.obstacle == explicitlyDenied {
				return finding.Advise("the role may not use the key, because " + d.blocker() + ": ask that policy's owner to allow " + d.actions() + " on it")
			}
		}
		return p.inlinePolicy(proviso+"let the role use it through EC2", launcher, "volume-key-"+arn.Name(key.ARN),
			allowing(key.ARN, volumeKeyActions()...).when("kms:ViaService", "ec2."+p.Region+".amazonaws.com"))
	}
	operations := []string{
		"CreateGrant", "Decrypt", "DescribeKey", "Encrypt", "GenerateDataKey", "GenerateDataKeyWithoutPlaintext", "ReEncryptFrom", "ReEncryptTo",
	}
	return finding.Advise(proviso + "grant the role its use").
		Run(append(p.aws("kms", "create-grant", "--key-id", key.ARN, "--grantee-principal", launcher, "--operations"), operations...)...).
		Declare(finding.Resource("aws_kms_grant", arn.Name(launcher)+"_"+arn.Name(key.ARN)).
			Text("key_id", key.ARN).Text("grantee_principal", launcher).List("operations", operations...))
}

func (p *Pass) closedTo(key snapshot.Key, roleARN string) bool {
	if open := key.OpenTo(roleARN); open != trust.No {
		return open == trust.Denied
	}
	return !key.Delegates(roleARN) ||
		slices.ContainsFunc(p.denialsOf(snapshot.KeyDuty(roleARN, key.ARN)), func(d denial) bool { return d.obstacle.isSure() })
}
