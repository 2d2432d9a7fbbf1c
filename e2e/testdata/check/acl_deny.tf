resource "aws_network_acl_rule" "high_ports" {
  network_acl_id = aws_network_acl.private.id
  rule_number    = 50
  rule_action    = "deny"
  protocol       = "tcp"
  from_port      = 20000
  to_port        = 65535
  cidr_block     = "0.0.0.0/0"
}
