"""Methods, clients, servers, the messages between them, and scoring."""
