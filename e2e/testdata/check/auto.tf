# The cluster "auto" has no built-in node pools, so EKS makes no entry for its node role.

resource "aws_iam_role" "auto_cluster" {
  name = "auto-cluster"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["sts:AssumeRole", "sts:TagSession"], Principal = { Service = "eks.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "auto_cluster" {
  for_each   = toset(["Cluster", "Compute", "Networking", "BlockStorage", "LoadBalancing"])
  role       = aws_iam_role.auto_cluster.name
  policy_arn = "arn:aws:iam::aws:policy/AmazonEKS${each.key}Policy"
}

resource "aws_iam_role" "auto_node" {
  name = "auto-node"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "auto_node" {
  for_each   = toset(["AmazonEKSWorkerNodeMinimalPolicy", "AmazonEC2ContainerRegistryPullOnly"])
  role       = aws_iam_role.auto_node.name
  policy_arn = "arn:aws:iam::aws:policy/${each.key}"
}

resource "aws_eks_cluster" "auto" {
  name                          = "auto"
  role_arn                      = aws_iam_role.auto_cluster.arn
  bootstrap_self_managed_addons = false
  vpc_config { subnet_ids = [aws_subnet.private["a"].id, aws_subnet.private["b"].id] }
  access_config { authentication_mode = "API" }
  compute_config { enabled = true }
  storage_config {
    block_storage { enabled = true }
  }
  kubernetes_network_config {
    elastic_load_balancing { enabled = true }
  }
  depends_on = [aws_iam_role_policy_attachment.auto_cluster]
}
