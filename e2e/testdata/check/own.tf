# A self-managed group. It wants no instance, since those of moto would never join.

resource "aws_iam_role" "own" {
  name_prefix        = "web-own-"
  assume_role_policy = data.aws_iam_policy_document.ec2.json
}

data "aws_iam_policy_document" "ec2" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["ec2.amazonaws.com"]
    }
  }
}

resource "aws_iam_role_policy_attachment" "own" {
  for_each   = toset(["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy"])
  role       = aws_iam_role.own.name
  policy_arn = "arn:aws:iam::aws:policy/${each.key}"
}

resource "aws_iam_role_policy" "own_pull" {
  name = "pull"
  role = aws_iam_role.own.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["ecr:Get*", "ecr:BatchGetImage"], Resource = "*" }]
  })
}

resource "aws_iam_instance_profile" "own" {
  name = "web-own"
  role = aws_iam_role.own.name
}

resource "aws_eks_access_entry" "own" {
  cluster_name  = aws_eks_cluster.web.name
  principal_arn = aws_iam_role.own.arn
  type          = "EC2_LINUX"
}

resource "aws_launch_template" "own" {
  name                   = "own"
  image_id               = "ami-0123456789abcdef0"
  instance_type          = "m5.large"
  vpc_security_group_ids = [aws_security_group.nodes.id]
  iam_instance_profile { arn = aws_iam_instance_profile.own.arn }
  user_data = base64encode(yamlencode({
    apiVersion = "node.eks.aws/v1alpha1"
    kind       = "NodeConfig"
    spec = { cluster = {
      name                 = aws_eks_cluster.web.name
      apiServerEndpoint    = aws_eks_cluster.web.endpoint
      certificateAuthority = aws_eks_cluster.web.certificate_authority[0].data
      cidr                 = aws_eks_cluster.web.kubernetes_network_config[0].service_ipv4_cidr
    } }
  }))
}

resource "aws_autoscaling_group" "own" {
  name                      = "own"
  min_size                  = 0
  max_size                  = 2
  vpc_zone_identifier       = [aws_subnet.private["a"].id, aws_subnet.private["b"].id]
  wait_for_capacity_timeout = "0"
  launch_template {
    id      = aws_launch_template.own.id
    version = "$Latest"
  }
  tag {
    key                 = "kubernetes.io/cluster/web"
    value               = "owned"
    propagate_at_launch = true
  }
}
