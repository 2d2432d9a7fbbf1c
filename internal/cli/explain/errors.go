package explain

import "slices"

// knownErrors are tried in order, so an error that names a cause stands before the symptom that comes with it.
func knownErrors() []knownError {
	return slices.Concat(nodeClassErrors(), launchErrors(), healthIssues(), nodeErrors(), symptoms())
}

const (
	noWayOut   = "NoEgressRoute NatGatewayNotPublic PublicSubnetWithoutPublicIp VpcEndpointMissing"
	noAccess   = "AccessEntryMissing AccessEntryStale AwsAuthMappingInvalid"
	noWayToAPI = "SecurityGroupBlocksApi PublicAccessCidrExcludesNodes ApiEndpointUnreachable NetworkAclBlocks"
	noNetwork  = "CniAddonMissing CniPermissionsMissing CniRoleUnusable KubeProxyMissing AdmissionWebhookBlocks"
	notJoining = noAccess + " " + noWayOut + " SecurityGroupBlocksApi UserDataMissing UserDataWrongFormat NodeRoleLacksWorkerPermissions"
)

// nodeClassErrors are conditions of Auto Mode's and Karpenter's objects.
func nodeClassErrors() []knownError {
	return []knownError{{
		name: "UnauthorizedNodeRole", signs: "unauthorized to join nodes",
		meaning: "Auto Mode launches no node from a NodeClass until its role has an access entry of type EC2, with AmazonEKSAutoNodePolicy. " +
			"EKS makes that entry only for the role of the built-in node pools.",
		codes: "NodeRoleUnverified NodeRoleUndeclared AccessEntryMissing AccessEntryWrongType AccessPolicyMissing", next: admitRole,
	}, {
		name: "InstanceProfileCreationFailed", signs: "InstanceProfileReady=False", alone: "InstanceProfileReady",
		meaning: "The controller has no usable instance profile for the NodeClass's role, so it launches no node. In Auto Mode, a role without an access entry also shows this way.",
		codes:   "NodeClassNotReady NodeRoleNotFound NodeRoleUnverified KarpenterControllerBlocked", next: readInside,
	}, {
		name:  "a NodeClass's selector finds nothing",
		signs: "SubnetsNotFound|SecurityGroupsNotFound|AMINotFound|SubnetsReady=False|SecurityGroupsReady=False|AMIsReady=False|no subnets found",
		alone: "SubnetsReady|SecurityGroupsReady|AMIsReady",
		meaning: "The NodeClass's subnetSelectorTerms, securityGroupSelectorTerms or amiSelectorTerms match nothing, so no node is launched from it. " +
			"Look for a missing tag, such as karpenter.sh/discovery.",
		codes: "NodeClassNotReady KarpenterControllerBlocked", next: readInside,
	}, {
		name: "Failed to detect the cluster CIDR", signs: "detect the cluster CIDR",
		meaning: "Karpenter could not call eks:DescribeCluster. It needs the cluster's service range for the user data of AL2023 nodes.",
		codes:   "KarpenterControllerBlocked NodeClassNotReady", next: readInside,
	}, {
		name:  "a NodeClass fails its validation",
		signs: "RunInstancesAuthCheckFailed|CreateFleetAuthCheckFailed|CreateLaunchTemplateAuthCheckFailed|ValidationSucceeded=False",
		alone: "ValidationSucceeded",
		meaning: "The controller tries each launch call as a dry run before it uses a NodeClass. " +
			"A reason that ends in AuthCheckFailed means that EC2 refused that call to the controller's role.",
		codes: "KarpenterControllerBlocked ClusterRoleLacksAutoModePermissions NodeClassNotReady", next: readInside,
	}}
}

// launchErrors are EC2's, which Auto Scaling and EKS pass on.
func launchErrors() []knownError {
	return []knownError{{
		name: "InvalidKMSKey", signs: "Client error on launch|KMS key provided is in an incorrect state|inaccessible AWS KMS key",
		meaning: "The instance ended as it started. Usually the KMS key of its volume is disabled, or whoever launches the nodes may not use it.",
		codes:   "VolumeKeyUnusable",
	}, {
		name:    "a quota of EC2's is reached",
		signs:   "InstanceLimitExceeded|VcpuLimitExceeded|MaxSpotInstanceCountExceeded|VolumeLimitExceeded|more vCPU capacity than|reached your quota",
		meaning: "The account may not run more instances, vCPUs or volumes of this kind in the region. Free some, or ask for a higher quota.",
		codes:   "CapacityOrQuotaExceeded",
	}, {
		name: "InsufficientInstanceCapacity", signs: "UnfulfillableCapacity|InsufficientCapacityError|do not have sufficient … capacity|no Spot capacity",
		meaning: "EC2 has no instance of that type to spare in the zone. Allow more instance types or zones.",
		codes:   "CapacityOrQuotaExceeded",
	}, {
		name:    "Ec2InstanceTypeDoesNotExist",
		signs:   "not supported in your requested Availability Zone|not eligible for Free Tier|requested configuration is currently not supported",
		meaning: "EC2 does not offer the instance type in that region or zone, with these settings, or to this account.",
		codes:   "InstanceTypeUnavailable",
	}, {
		name: "AmiIdNotFound", signs: "InvalidAMIID|Not authorized for images|AutoScalingGroupOptInRequired|accept terms and subscribe",
		meaning: "The account cannot launch the image: it is gone, is in another region, is not shared with the account, or needs a Marketplace subscription.",
		codes:   "AmiInvalid",
	}, {
		name: "access entry is already in use", signs: "access entry resource is already in use|CreateAccessEntry … ResourceInUseException",
		meaning: "The role already has an access entry, and can have only one. EKS makes one for a managed group's role and for the cluster's creator, " +
			"and nodemedic restores those of node roles. Import it into Terraform, with the ID CLUSTER:ROLE_ARN. If nodemedic made it, its history has the import block.",
		next: readHistory,
	}, {
		name: "authentication mode must be set to", signs: "authentication mode must be",
		meaning: "The cluster's authentication mode is CONFIG_MAP, which allows no access entries.",
		codes:   "AuthModeLacksAccessEntries",
	}, {
		name: "UnauthorizedOperation", signs: "not authorized to perform|OperationNotPermitted",
		meaning: "IAM refused an API call. The message names the caller and the action, and often the kind of policy that refused it.",
		codes:   "CallerLacksPermission PermissionBlocked NodeRoleLacksWorkerPermissions CniPermissionsMissing KarpenterControllerBlocked",
	}}
}

// healthIssues are the codes under health.issues of a node group, a cluster or an add-on, and those of a failed update.
func healthIssues() []knownError {
	return []knownError{{
		name: "IamNodeRoleNotFound", meaning: "The node group's IAM role no longer exists. A role that is created again needs a new access entry.",
		codes: "NodeRoleNotFound AccessEntryStale",
	}, {
		name: "IamInstanceProfileNotFound", signs: "Invalid IAM Instance Profile",
		meaning: "The instance profile that gives the nodes their role does not exist. One that is seconds old gets the same answer, and works on the next try.",
		codes:   "InstanceProfileInvalid",
	}, {
		name: "IamRoleNotFound", meaning: "The cluster's own IAM role no longer exists.", codes: "ClusterRoleInvalid",
	}, {
		name: "Ec2SubnetInvalidConfiguration", signs: "does not automatically assign public IP addresses",
		meaning: "A subnet of the node group routes to an internet gateway, and gives its instances no public address.",
		codes:   "PublicSubnetWithoutPublicIp",
	}, {
		name: "Ec2SubnetMissingIpv6Assignment", meaning: "The cluster uses IPv6, and a subnet of the node group gives its instances no IPv6 address.",
		codes: "SubnetInvalid NodegroupUnhealthy",
	}, {
		name: "Ec2SubnetNotFound", signs: "SubnetNotFound|VpcNotFound|VpcIdNotFound",
		meaning: "A subnet or the VPC of the cluster or node group has been deleted.", codes: "SubnetInvalid ClusterUnhealthy",
	}, {
		name: "Ec2SecurityGroupNotFound", meaning: "A security group of the cluster or of the launch template has been deleted.",
		codes: "SecurityGroupNotFound",
	}, {
		name: "InsufficientFreeAddresses", signs: "InsufficientFreeAddressesInSubnet|InsufficientCidrBlocks|IpNotAvailable|failed to assign an IP address",
		meaning: "A node or a pod got no IP address. Usually its subnet is full or, with prefix delegation, has no free /28. A VPC CNI that may not assign addresses looks the same.",
		codes:   "SubnetOutOfAddresses CniPermissionsMissing",
	}, {
		name:    "a node group's launch template or Auto Scaling group is gone",
		signs:   "Ec2LaunchTemplateNotFound|SourceEc2LaunchTemplateNotFound|AutoScalingGroupNotFound",
		meaning: "Something that EKS launches the group's nodes with has been deleted. Usually the node group has to be created again.",
		codes:   "LaunchTemplateInvalid",
	}, {
		name: "a node group was changed outside EKS", signs: "Ec2LaunchTemplateVersionMismatch|AutoScalingGroupInvalidConfiguration",
		meaning: "The Auto Scaling group no longer has the launch template version or the settings that EKS gave it. Put back what the message says that EKS expects.",
		codes:   "LaunchTemplateInvalid NodegroupUnhealthy",
	}, {
		name: "Ec2LaunchTemplateInvalidConfiguration", meaning: "The launch template has a setting that EKS or EC2 refuses. The message names it.",
		codes: "LaunchTemplateInvalid AmiInvalid",
	}, {
		name: "KubernetesLabelInvalid", meaning: "The node group has a label that Kubernetes refuses.", codes: "NodegroupUnhealthy KubeletArgumentInvalid",
	}, {
		name: "AutoScalingGroupInstanceRefreshActive", meaning: "EKS cannot update the node group until its Auto Scaling group's instance refresh has ended.",
		codes: "NodegroupUnhealthy",
	}, {
		name: "the cluster's encryption key is unusable", signs: "KmsKeyDisabled|KmsKeyMarkedForDeletion|KmsKeyNotFound|KmsGrantRevoked",
		meaning: "EKS cannot use the KMS key that encrypts the cluster's data. Enable the key or cancel its deletion now: a cluster whose key or grant is gone cannot be recovered.",
		codes:   "ClusterUnhealthy",
	}, {
		name: "StsRegionalEndpointDisabled", signs: "RegionDisabledException",
		meaning: "STS is switched off in the region, so the cluster cannot tell who a node is.", codes: "RegionalStsDisabled",
	}, {
		name: "ResourceNotFound", meaning: "As a health issue, this means that something which the cluster depends on has been deleted. The message names it.", codes: "ClusterUnhealthy",
	}, {
		name: "Ec2ServiceNotSubscribed", meaning: "The account is not subscribed to EC2, which EKS needs.", codes: "ClusterUnhealthy",
	}, {
		name: "UnsupportedVersion", meaning: "EKS no longer supports the cluster's Kubernetes version.", codes: "ClusterUnhealthy",
	}, {
		name: "a limit of the account's is reached",
		signs: "LimitExceeded|ResourceLimitExceeded|IamLimitExceeded|EniLimitReached|Ec2SubnetListTooLong|" +
			"Ec2LaunchTemplateMaxLimitExceeded|Ec2LaunchTemplateVersionMaxLimitExceeded",
		meaning: "EKS could not create something because there are too many of its kind. The message names which: delete unused ones, or ask for a higher quota.",
		codes:   "NodegroupUnhealthy ClusterUnhealthy CapacityOrQuotaExceeded LaunchTemplateInvalid",
	}, {
		name: "PodEvictionFailure", signs: "trying to evict pods",
		meaning: "An update could not drain an old node in time. This is not about joining: look for a PodDisruptionBudget that allows no disruption, or for pods that tolerate every taint.",
		next:    listBudgets,
	}, {
		name: "EKS could not delete a part of a node group", signs: "Ec2SecurityGroupDeletionFailure|Ec2LaunchTemplateDeletionFailure|NodeTerminationFailure",
		meaning: "The resource that the message names is still in use, or is protected. Free it and try again. This does not keep nodes from joining.",
	}, {
		name: "AdmissionRequestDenied", signs: "failed calling webhook|admission webhook … denied the request",
		meaning: "An admission webhook refused a request, or could not be reached. That keeps nodes out if the request is for a node, or for the CNI's pods.",
		codes:   "AdmissionWebhookBlocks CniAddonUnhealthy", next: readInside,
	}, {
		name: "ConfigurationConflict", signs: "UnsupportedAddonModification|K8sResourceNotFound",
		meaning: "EKS could not apply an add-on, because its objects in the cluster were changed, removed or made by something else.",
		codes:   "CniAddonUnhealthy",
	}, {
		name: "AddonPermissionFailure", signs: "AddonSubscriptionNeeded",
		meaning: "An add-on lacks the IAM permissions or the Marketplace subscription that it needs. That keeps nodes from turning Ready only if it is the CNI.",
		codes:   "CniPermissionsMissing CniRoleUnusable",
	}, {
		name: "ClusterUnreachable", meaning: "EKS or the nodes cannot reach the cluster's API server, or it does not answer in time.",
		codes: noWayToAPI + " ClusterUnhealthy",
	}}
}

// nodeErrors are from a node's console and journal.
func nodeErrors() []knownError {
	return []knownError{{
		name: "bootstrap.sh has been removed", signs: "bootstrap.sh: No such file",
		meaning: "The user data is written for AL2, and the image has no bootstrap.sh. AL2023 nodes join by a NodeConfig.",
		codes:   "UserDataWrongFormat",
	}, {
		name: "nodeadm has no usable NodeConfig", signs: "could not find NodeConfig|missing in cluster configuration|no config in chain",
		meaning: "An AL2023 node needs a NodeConfig in its user data, with the cluster's name, endpoint, certificate authority and service range (cidr). " +
			"EKS adds one only for a managed group whose launch template names no image.",
		codes: "UserDataMissing UserDataWrongFormat",
	}, {
		name: "kubelet refuses its arguments", signs: "failed to parse kubelet flag|failed to validate kubelet flags|unknown flag|unknown reserved Kubernetes label",
		meaning: "Kubelet exits at once on a flag that its version has removed, or on a label that a node may not give itself, such as node-role.kubernetes.io/worker.",
		codes:   "KubeletArgumentInvalid",
	}, {
		name:    "the node cannot call EC2",
		signs:   "retrying request EC2/DescribeInstances|retrieving private DNS name|failed to retrieve PrivateDnsName|Connect timeout on endpoint URL",
		meaning: "A node asks EC2's API for its own name before it starts kubelet. It has no way to that API, or its role may not call ec2:DescribeInstances.",
		codes:   noWayOut + " SecurityGroupBlocksEgress NodeRoleLacksWorkerPermissions", next: readNodeLog,
	}, {
		name: "certificate signed by unknown authority", signs: "x509",
		meaning: "From kubelet, this means that the node does not trust the API server. Its user data holds the certificate authority of another cluster, or an old one.",
		codes:   "UserDataWrongCluster CertificateAuthorityNotTrusted", next: readNodeLog,
	}, {
		name: "Unauthorized", signs: "ARN is not mapped|identity is not mapped|asked for the client to provide credentials|system:anonymous",
		meaning: "From kubelet, this means that the node reaches the API server, which does not know its IAM role: no working access entry or row of aws-auth maps it. " +
			"From kubectl or Terraform, it is about your own credentials.",
		codes: noAccess + " NodeRoleUnverified UserDataWrongCluster RegionalStsDisabled", next: readNodeLog,
	}, {
		name: "the node is forbidden to register", signs: "Unable to register node … forbidden|is not allowed to modify node|cannot create resource nodes",
		meaning: "The cluster knows the node's role, but not as this node. The access entry has the wrong type, aws-auth gives the wrong username or groups, or the node has another name than the cluster expects.",
		codes:   "AccessEntryWrongType AwsAuthMappingInvalid DhcpOptionsCustom VpcDnsDisabled", next: readNodeLog,
	}, {
		name: "no such host", meaning: "A name did not resolve. If it is the cluster's endpoint, the user data may be that of a deleted cluster, or the VPC's DNS cannot see a private endpoint.",
		codes: "UserDataWrongCluster VpcDnsDisabled DhcpOptionsCustom", next: readNodeLog,
	}, {
		name: "an image cannot be pulled", signs: "failed to get sandbox image|pull sandbox image|ImagePullBackOff|ErrImagePull|no basic auth credentials|failed to pull image",
		meaning: "A node pulls its first images, such as the CNI's, from ECR, which keeps their layers in S3. It needs a way to both, and a role that may pull.",
		codes:   "NodeRoleCannotPullImages " + noWayOut + " VpcEndpointBlocked",
	}, {
		name: "i/o timeout", signs: "dial tcp … timeout|Client.Timeout exceeded|TLS handshake timeout",
		meaning: "From kubelet, this means that the node's packets do not reach the cluster's endpoint, or that the replies do not come back.",
		codes:   noWayToAPI + " NoEgressRoute TransitPathBlocked", next: readNodeLog,
	}}
}

// symptoms say that something failed, and not why.
func symptoms() []knownError {
	return []knownError{{
		name: "AsgInstanceLaunchFailures", signs: "Launching EC2 instance failed",
		meaning: "The node group's Auto Scaling group cannot launch instances. Its scaling activities have EC2's reason.",
		codes:   "CapacityOrQuotaExceeded VolumeKeyUnusable InstanceTypeUnavailable AmiInvalid LaunchTemplateInvalid",
	}, {
		name: "Unhealthy nodes in the kubernetes cluster", alone: "unhealthy nodes",
		meaning: "The nodes have registered, so their access and their way to the cluster work, but they do not turn Ready. Usually the CNI does not run on them.",
		codes:   noNetwork + " NodeRoleCannotPullImages",
	}, {
		name: "NodeCreationFailure", signs: "failed to join|not joining|not join|cannot join|can't join|won't join|don't join|doesn't join|didn't join|fail to join",
		meaning: "The instances were launched, but did not join the cluster in time. EKS does not say why. " +
			"Usually their role has no access to the cluster, they cannot reach it or EC2, or their user data does not start kubelet.",
		codes: notJoining,
	}, {
		name: "NodeNotFound", signs: "Node not registered with cluster|Nodeclaim does not have an associated node|Registered=False|Registered=Unknown|NodeRegistrationHealthy=False",
		alone:   "NodeRegistrationHealthy",
		meaning: "Karpenter or Auto Mode has launched an instance, and it has not registered as a node. That is normal for the first minute or two.",
		codes:   "NodeRoleUnverified " + notJoining, next: readInside,
	}, {
		name: "AccessDenied", signs: "worker nodes do not have access to the cluster|aws-auth ConfigMap in your cluster is invalid",
		meaning: "As a health issue, this means that EKS or the nodes are refused by the cluster's API server, or that EKS cannot use the cluster's role.",
		codes:   noAccess + " NodegroupUnhealthy ClusterRoleInvalid",
	}, {
		name: "a node's set-up failed", signs: "nodeadm|pluto|Failed to start kubelet|failed to run Kubelet|Exited with error on line|Unable to register node",
		meaning: "A step of the node's boot failed. The lines before this one say why.",
		codes:   "BootFailed UserDataWrongFormat UserDataMissing NoEgressRoute ImdsDisabled", next: readNodeLog,
	}, {
		name: "NetworkPluginNotReady", signs: "cni plugin not initialized|cni config uninitialized|network plugin is not ready|NetworkReady=false",
		meaning: "The CNI's pod does not run on the node yet. Every node says so for its first seconds. If it goes on, the pod is missing or failing, or the node never registered.",
		codes:   noNetwork, next: readInside,
	}, {
		name: "node not found", signs: "Error getting node … not found|nodes … not found",
		meaning: "Kubelet says this until it has registered its node, so it is not the cause. Look for its line \"Unable to register node\".",
		codes:   noAccess + " " + noWayToAPI, next: readNodeLog,
	}, {
		name: "NotReady", signs: "NodeNotReady|KubeletNotReady|NodeStatusUnknown|Kubelet stopped posting node status", alone: "NotReady",
		meaning: "The node has registered. If it has never been Ready, suspect the CNI. If it was, kubelet has stopped, or has lost its access or its way to the cluster.",
		codes:   "NodesNotReady " + noNetwork + " AccessEntryMissing SecurityGroupBlocksApi", next: readInside,
	}, {
		name: "InsufficientNumberOfReplicas", signs: "EKS Add-On … DEGRADED|EKS Add-On … timeout while waiting",
		meaning: "An add-on's pods do not run. For coredns or a CSI driver, that usually means that the cluster has no Ready node.",
		codes:   "JoinFailureUnexplained CniAddonMissing CniAddonUnhealthy NodeRoleUndeclared",
	}, {
		name: "a NodeClass is not ready", signs: "AwaitingReconciliation|UnhealthyDependents|NodeClassReady|NodeClassNotReady|EC2NodeClass|NodeClass",
		meaning: "No node is launched from a NodeClass until all its conditions are True. If they stay Unknown, its controller does not run or cannot reach AWS.",
		codes:   "NodeClassNotReady KarpenterControllerBlocked", next: readInside,
	}, {
		name: "EKS refused the request", signs: "EKS … InvalidParameterException|EKS … InvalidRequestException", alone: "InvalidParameterException|InvalidRequestException",
		meaning: "EKS did not accept the call, and changed nothing. Its message says what to correct.",
		codes:   "RequestRejected LaunchTemplateInvalid SubnetInvalid NodeRoleTrustInvalid",
	}, {
		name: "InternalFailure", signs: "IamThrottling|AutoScalingGroupRateLimitExceeded", alone: "Unknown|Other",
		meaning: "EKS failed on its own side, was throttled, or gives no reason. Try again, and ask AWS Support if it goes on.",
		codes:   "ClusterUnhealthy NodegroupUnhealthy",
	}, {
		name: "a node group did not become ACTIVE", signs: "waiting for EKS Node Group|Nodegroup … failed to stabilize|Nodegroup … CREATE_FAILED|aws_eks_node_group … Still creating",
		alone:   "CREATE_FAILED|DEGRADED|Still creating",
		meaning: "EKS waits for a group's nodes to join and turn Ready. The text names no cause that nodemedic knows, so look at the group itself.",
		codes:   notJoining,
	}}
}
