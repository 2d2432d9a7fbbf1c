resource "aws_eks_access_entry" "auto_node" {
  cluster_name  = aws_eks_cluster.auto.name
  principal_arn = aws_iam_role.auto_node.arn
  type          = "EC2"
}

resource "aws_eks_access_policy_association" "auto_node" {
  cluster_name  = aws_eks_cluster.auto.name
  principal_arn = aws_eks_access_entry.auto_node.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSAutoNodePolicy"
  access_scope { type = "cluster" }
}
