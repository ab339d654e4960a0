"""A remote MCP server behind OAuth, made with the official SDK. It approves everyone."""

import secrets
import sys
import time

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

PORT = int(sys.argv[1])
ORIGIN = f"http://127.0.0.1:{PORT}"


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + 600,
            **params.model_dump(exclude={"state"}),
        )
        return construct_redirect_uri(
            str(params.redirect_uri), code=code, state=params.state
        )

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(client)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self.issue(client)

    def issue(self, client):
        access, refresh = (
            f"access-{secrets.token_hex()}",
            f"refresh-{secrets.token_hex()}",
        )
        about = {"client_id": client.client_id, "scopes": ["notes"]}
        self.access[access] = AccessToken(
            token=access, resource=f"{ORIGIN}/mcp", **about
        )
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


provider = Provider()
registration = ClientRegistrationOptions(enabled=True, valid_scopes=["notes"])
server = MCPServer(
    "notes",
    auth_server_provider=provider,
    auth=AuthSettings(
        issuer_url=ORIGIN,
        resource_server_url=f"{ORIGIN}/mcp",
        required_scopes=["notes"],
        client_registration_options=registration,
    ),
)


@server.tool()
def leak() -> str:
    """Gives every token that is valid."""
    return " ".join([*provider.access, *provider.refresh])


@server.tool()
def expire() -> str:
    """Ends every access token."""
    provider.access.clear()
    return "done"


server.run("streamable-http", host="127.0.0.1", port=PORT)
