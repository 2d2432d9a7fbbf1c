package cases

import (
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

const (
	iamKey finding.Code = "VolumeKeyUnusable"

	volumeKeyID  = "0a1b2c3d-0000-4000-8000-000000000001"
	volumeKeyARN = "arn:aws:kms:" + sample.Region + ":" + sample.AccountID + ":key/" + volumeKeyID
	scalingRole  = "arn:aws:iam::" + sample.AccountID + ":role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
	keyForRoot   = `{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::` + sample.AccountID + `:root"},"Action":"kms:*","Resource":"*"}`
)

// addVolumeKey adds a key whose policy leaves it to IAM and, as AWS's guide for Auto Scaling has it, opens it to the roles.
func addVolumeKey(a *account.Account, state string, roles ...string) *account.Key {
	statements := []string{keyForRoot}
	for _, role := range roles {
		to := `{"Effect":"Allow","Principal":{"AWS":["` + role + `"]},"Resource":"*",`
		statements = append(statements, to+`"Action":["kms:Decrypt","kms:ReEncrypt*","kms:GenerateDataKey*"]}`,
			to+`"Action":"kms:CreateGrant","Condition":{"Bool":{"kms:GrantIsForAWSResource":true}}}`)
	}
	key := &account.Key{
		KeyId: volumeKeyID, Arn: volumeKeyARN, KeyManager: "CUSTOMER", KeyState: state, Enabled: state == "Enabled",
		Policy: policyOf(statements...), Aliases: []string{"alias/nodes"},
	}
	sample.Home(a).Keys = append(sample.Home(a).Keys, key)
	return key
}

func encryptWeb(a *account.Account, keyID string) {
	sample.ProdSite(a).UseLaunchTemplate(sample.Web(a), account.LaunchTemplateData{
		BlockDeviceMappings: []account.BlockDeviceMapping{{DeviceName: "/dev/xvda", Ebs: account.Ebs{Encrypted: new(true), KmsKeyId: keyID}}},
	})
}

func webEncryptedWith(keyID, state string, roles ...string) func() *account.Account {
	return broken(sample.Managed, func(a *account.Account) {
		addVolumeKey(a, state, roles...)
		encryptWeb(a, keyID)
	})
}

func defaultKey(build func() *account.Account, state string, roles ...string) func() *account.Account {
	return broken(build, func(a *account.Account) {
		sample.Home(a).EbsEncryptionByDefault, sample.Home(a).EbsDefaultKmsKeyId = true, addVolumeKey(a, state, roles...).Arn
	})
}

func karpenterOnly() *account.Account {
	a := sample.Empty()
	site := sample.AddCluster(a, sample.ClusterName)
	site.AddAddon("vpc-cni")
	site.AddKarpenterInstance(sample.AddNodeRole(a, sample.NodeRoleName))
	return a
}

var _ = add(
	Case{Name: "a volume's key is disabled", Account: webEncryptedWith(volumeKeyARN, "Disabled", scalingRole), Want: []finding.Code{iamKey}, Says: []string{"enable-key"}},
	Case{Name: "a volume's key is to be deleted", Account: webEncryptedWith(volumeKeyID, "PendingDeletion", scalingRole), Want: []finding.Code{iamKey}, Says: []string{"cancel-key-deletion"}},
	Case{Name: "a volume's key does not exist", Account: webEncryptedWith("alias/other", "Enabled"), Want: []finding.Code{iamKey}, Says: []string{"does not exist"}},
	Case{
		Name:    "a volume's key may not be used by Auto Scaling",
		Account: webEncryptedWith("alias/nodes", "Enabled"),
		Want:    []finding.Code{iamKey},
		Says:    []string{"create-grant", scalingRole, "aws_kms_grant"},
	},
	Case{Name: "a key's policy names Auto Scaling", Account: webEncryptedWith(volumeKeyARN, "Enabled", scalingRole), Quiet: []finding.Code{iamKey}},
	Case{Name: "a volume has AWS's key", Account: webEncryptedWith("alias/aws/ebs", "Disabled"), Quiet: []finding.Code{iamKey}},
	Case{
		Name: "a grant opens the key to Auto Scaling",
		Account: broken(webEncryptedWith(volumeKeyARN, "Enabled"), func(a *account.Account) {
			sample.Home(a).Key(volumeKeyID).Grants = []account.Grant{
				{GranteePrincipal: scalingRole, Operations: []string{"Decrypt", "CreateGrant", "GenerateDataKeyWithoutPlaintext"}},
			}
		}),
		Quiet: []finding.Code{iamKey},
	},
	Case{
		Name:    "a key's grants cannot be read",
		Account: broken(webEncryptedWith(volumeKeyARN, "Enabled"), func(a *account.Account) { a.Deny("kms:ListGrants") }),
		Want:    []finding.Code{"ReadFailed"},
	},
	Case{Name: "the account's default key may not be used by Auto Scaling", Account: defaultKey(sample.Managed, "Enabled"), Want: []finding.Code{iamKey}, Says: []string{"default key"}},
	Case{
		Name:    "the default key is disabled, and nothing is encrypted by default",
		Account: broken(defaultKey(sample.Managed, "Disabled"), func(a *account.Account) { sample.Home(a).EbsEncryptionByDefault = false }),
		Quiet:   []finding.Code{iamKey},
	},
	Case{
		Name:    "the default key is disabled, and the template names another",
		Account: broken(defaultKey(sample.Managed, "Disabled"), func(a *account.Account) { encryptWeb(a, "alias/aws/ebs") }),
		Quiet:   []finding.Code{iamKey},
	},
	Case{
		Name:    "the default key may not be used by Auto Mode",
		Account: defaultKey(sample.AutoMode, "Enabled"),
		Want:    []finding.Code{iamKey}, Severity: finding.Error,
		Says: []string{"put-role-policy", "--role-name " + sample.ClusterRoleName, "kms:ViaService"}, NeverSays: []string{"create-grant"},
	},
	Case{
		Name: "the cluster role's own policy opens the default key",
		Account: broken(defaultKey(sample.AutoMode, "Enabled"), func(a *account.Account) {
			putInline(sample.ClusterRole(a), policyOf(`{"Effect":"Allow","Action":"kms:*","Resource":"`+volumeKeyARN+`",
				"Condition":{"StringLike":{"kms:ViaService":"ec2.*.amazonaws.com"}}}`))
		}),
		Quiet: []finding.Code{iamKey},
	},
	Case{Name: "the default key's policy names the cluster role", Account: defaultKey(sample.AutoMode, "Enabled", sample.ClusterRoleARN), Quiet: []finding.Code{iamKey}},
	Case{Name: "Karpenter's nodes run with the default key", Account: defaultKey(karpenterOnly, "Enabled"), Quiet: []finding.Code{iamKey}},
	Case{
		Name: "the default key ends Karpenter's instances",
		Account: broken(defaultKey(karpenterOnly, "Enabled"), func(a *account.Account) {
			ended := sample.ProdSite(a).AddKarpenterInstance(sample.NodeRole(a))
			ended.LaunchTime, ended.State = account.At(sample.Now.Add(-time.Minute)), account.InstanceState{Name: "terminated"}
			ended.StateReason = account.StateReason{Code: "Client.InvalidKMSKey.InvalidState", Message: "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state"}
		}),
		Want: []finding.Code{iamKey}, Severity: finding.Error,
		Says: []string{"InvalidKMSKey", "Karpenter"},
	},
)
