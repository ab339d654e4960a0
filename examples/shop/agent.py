"""A small LangGraph agent with terse tools, to try `skilldeck watch` on.

It needs `langgraph` and `langchain-openai`, and takes the model's name and a request.
"""

import sys

from langchain_openai import ChatOpenAI
from langgraph.prebuilt import create_react_agent


def get_order(order: int) -> str:
    """Gets an order."""
    return f"Order {order}: one kettle, $40."


def get_shipment(order: int) -> str:
    """Gets a shipment."""
    return f"Order {order} is in Leeds, and arrives on Friday."


agent = create_react_agent(ChatOpenAI(model=sys.argv[1]), [get_order, get_shipment])
print(agent.invoke({"messages": [("user", sys.argv[2])]})["messages"][-1].content)
