# The endpoint's group admits nobody, and private DNS sends the nodes there in spite of the NAT gateway.

resource "aws_security_group" "endpoints" {
  name   = "endpoints"
  vpc_id = aws_vpc.main.id
}

resource "aws_vpc_endpoint" "ecr" {
  vpc_id              = aws_vpc.main.id
  service_name        = "com.amazonaws.eu-west-1.ecr.api"
  vpc_endpoint_type   = "Interface"
  private_dns_enabled = true
  subnet_ids          = [aws_subnet.private["a"].id, aws_subnet.private["b"].id]
  security_group_ids  = [aws_security_group.endpoints.id]
}
