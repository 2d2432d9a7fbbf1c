resource "aws_iam_role_policy_attachment" "cluster_auto" {
  for_each   = toset(["Compute", "Networking", "BlockStorage", "LoadBalancing"])
  role       = aws_iam_role.cluster.name
  policy_arn = "arn:aws:iam::aws:policy/AmazonEKS${each.key}Policy"
}
