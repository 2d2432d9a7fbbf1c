package overlay

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// putTemplate adds a version, as the provider does for every change but one of tags or of the default.
func putTemplate(c *change) {
	v, id := c.After, c.self(templateKind)
	c.touch(id)
	t := c.templates.byID[id]
	if t == nil {
		name := cmp.Or(v.Text("name"), c.standIn(v.Text("name_prefix"), c.Address, false))
		t = c.templates.add(id, &account.LaunchTemplate{LaunchTemplateId: id, LaunchTemplateName: name})
	}
	t.LatestVersionNumber, t.DefaultVersionNumber = int64(c.old.Int("latest_version")), int64(v.Int("default_version"))
	if v.Unknown("latest_version") {
		t.LatestVersionNumber++
		t.Versions = append(t.Versions, &account.LaunchTemplateVersion{VersionNumber: t.LatestVersionNumber, CreateTime: c.now(), LaunchTemplateData: c.templateData(v)})
		if v.Unknown("user_data") {
			c.HiddenUserData[id+" "+strconv.FormatInt(t.LatestVersionNumber, 10)] = true
			c.assume(v, "user_data", id, "")
		}
	}
	if v.Unknown("default_version") {
		t.DefaultVersionNumber = t.LatestVersionNumber
	}
}

func (c *change) templateData(v tfplan.Values) account.LaunchTemplateData {
	metadata := v.Block("metadata_options")
	data := account.LaunchTemplateData{
		ImageId: c.opaque(v, "image_id", "ami-"), InstanceType: v.Text("instance_type"), KeyName: v.Text("key_name"), UserData: v.Text("user_data"),
		SecurityGroupIds: c.groupsIn(v, "vpc_security_group_ids"), SecurityGroups: v.Texts("security_group_names"),
		MetadataOptions:                   account.MetadataOptions{HttpEndpoint: metadata.Text("http_endpoint"), InstanceMetadataTags: metadata.Text("instance_metadata_tags")},
		InstanceMarketOptions:             account.MarketOptions{MarketType: v.Block("instance_market_options").Text("market_type")},
		HibernationOptions:                account.HibernationOptions{Configured: v.Block("hibernation_options").True("configured")},
		InstanceInitiatedShutdownBehavior: v.Text("instance_initiated_shutdown_behavior"),
	}
	profile := v.Block("iam_instance_profile")
	data.IamInstanceProfile.Name = arn.Name(cmp.Or(c.ref(profile, "arn", profileKind), c.ref(profile, "name", profileKind)))
	for _, card := range v.Blocks("network_interfaces") {
		data.NetworkInterfaces = append(data.NetworkInterfaces, account.TemplateInterface{
			DeviceIndex: card.Int("device_index"), NetworkCardIndex: new(card.Int("network_card_index")), SubnetId: c.ref(card, "subnet_id", subnetKind),
			AssociatePublicIpAddress: card.Bool("associate_public_ip_address"), Groups: c.groupsIn(card, "security_groups"),
		})
	}
	for _, device := range v.Blocks("block_device_mappings") {
		ebs := device.Block("ebs")
		data.BlockDeviceMappings = append(data.BlockDeviceMappings, account.BlockDeviceMapping{
			DeviceName: device.Text("device_name"), Ebs: account.Ebs{Encrypted: ebs.Bool("encrypted"), KmsKeyId: c.opaque(ebs, "kms_key_id", "")},
		})
	}
	for _, specification := range v.Blocks("tag_specifications") {
		data.TagSpecifications = append(data.TagSpecifications, account.TagSpecification{ResourceType: specification.Text("resource_type"), Tags: tagsOf(specification)})
	}
	for _, name := range []string{"iam_instance_profile", "network_interfaces"} {
		if v.WhollyUnknown(name) {
			c.blind(v, name, c.self(templateKind), "DescribeLaunchTemplateVersions")
		}
	}
	return data
}

func removeTemplate(c *change) {
	c.touch(c.Before.Text("id"))
	c.templates.remove(c.Before.Text("id"))
}

// templateOf reads a reference to a template. Of its ID and name one is set, and the other left to AWS.
func (c *change) templateOf(v tfplan.Values, idName, nameName string) account.LaunchTemplateSpecification {
	if !v.Exists() {
		return account.LaunchTemplateSpecification{}
	}
	ref := account.LaunchTemplateSpecification{LaunchTemplateId: v.Text(idName), Version: v.Text("version")}
	switch {
	case v.Set(nameName) && !v.Set(idName) && v.Unknown(nameName):
		ref.LaunchTemplateId = c.ref(v, nameName, templateKind)
	case v.Text(nameName) != "" && (v.Set(nameName) || ref.LaunchTemplateId == "" && !v.Set(idName)):
		ref.LaunchTemplateId, ref.LaunchTemplateName = "", v.Text(nameName)
	default:
		ref.LaunchTemplateId = c.ref(v, idName, templateKind)
	}
	if v.Unknown("version") && (v.Set("version") || !v.Set(idName) && !v.Set(nameName)) {
		ref.Version = "$Latest" // only a new version is unknown
	}
	return ref
}

func putScalingGroup(c *change) {
	v := c.After
	name := cmp.Or(v.Text("name"), c.standIn(v.Text("name_prefix"), c.Address, false))
	c.touch(name, "asg/"+name)
	g := c.scaling.byID[name]
	if g == nil { // it may only now get the tag by which a diagnosis finds it
		g = c.scaling.add(name, &account.AutoScalingGroup{AutoScalingGroupName: name, CreatedTime: c.now()})
	}
	g.MinSize, g.MaxSize, g.DesiredCapacity = v.Int("min_size"), v.Int("max_size"), max(v.Int("desired_capacity"), v.Int("min_size"))
	g.ServiceLinkedRoleARN, g.LaunchConfigurationName = v.Text("service_linked_role_arn"), c.opaque(v, "launch_configuration", "")
	if !v.Unknown("vpc_zone_identifier") || v.Set("vpc_zone_identifier") {
		g.VPCZoneIdentifier = strings.Join(c.subnetsIn(v, "vpc_zone_identifier"), ",")
	}
	g.LaunchTemplate = c.templateOf(v.Block("launch_template"), "id", "name")
	mixed := v.Block("mixed_instances_policy").Block("launch_template")
	g.MixedInstancesPolicy.LaunchTemplate = account.MixedTemplate{
		LaunchTemplateSpecification: c.templateOf(mixed.Block("launch_template_specification"), "launch_template_id", "launch_template_name"),
	}
	for _, override := range mixed.Blocks("override") {
		g.MixedInstancesPolicy.LaunchTemplate.Overrides = append(g.MixedInstancesPolicy.LaunchTemplate.Overrides, account.TemplateOverride{
			InstanceType:                override.Text("instance_type"),
			LaunchTemplateSpecification: c.templateOf(override.Block("launch_template_specification"), "launch_template_id", "launch_template_name"),
		})
	}
	if g.WarmPoolConfiguration = nil; v.Block("warm_pool").Exists() {
		g.WarmPoolConfiguration = &account.WarmPoolConfiguration{PoolState: v.Block("warm_pool").Text("pool_state")}
	}
	c.scalingTags(g)
}

const clusterTag = "kubernetes.io/cluster/"

// scalingTags ties a group to its cluster. Tags that are unknown because a new cluster's name is are taken to name it.
func (c *change) scalingTags(g *account.AutoScalingGroup) {
	read := func(v tfplan.Values) (tags []account.GroupTag) {
		for _, tag := range v.Blocks("tag") {
			if !tag.Unknown("key") {
				tags = append(tags, account.GroupTag{Key: tag.Text("key"), Value: tag.Text("value"), PropagateAtLaunch: tag.True("propagate_at_launch")})
			}
		}
		return tags
	}
	if !c.After.WhollyUnknown("tag") {
		g.Tags = read(c.After)
	}
	hidden := slices.IndexFunc(c.After.Blocks("tag"), func(tag tfplan.Values) bool { return tag.Unknown("key") })
	cluster := ""
	if c.After.WhollyUnknown("tag") {
		cluster = c.ref(c.After, "tag", clusterKind)
	} else if hidden >= 0 {
		cluster = c.ref(c.After.Blocks("tag")[hidden], "key", clusterKind)
	}
	if c.IsUnknown(cluster) {
		c.assume(c.After, "tag", "", snapshot.ScalingGroupsPart)
	} else if cluster != "" {
		g.Tags = append(g.Tags, account.GroupTag{Key: clusterTag + cluster, Value: "owned", PropagateAtLaunch: true})
	}
	for _, tag := range slices.Concat(read(c.old), g.Tags) {
		if name, tied := strings.CutPrefix(tag.Key, clusterTag); tied {
			c.named(name)
		}
	}
}

func removeScalingGroup(c *change) {
	name := c.Before.Text("name")
	c.touch(name, "asg/"+name)
	c.scaling.remove(name)
	c.endedGroups[name] = true
}
