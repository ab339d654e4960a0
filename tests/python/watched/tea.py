"""One turn of an agent with one tool, in the framework that the argument names."""

import sys

QUESTION = "How do I brew green tea?"


def brew_tea(kind: str) -> str:
    """Gives steeping times for teas."""
    return f"Two minutes for {kind}."


if sys.argv[1] == "openai-agents":
    from agents import Agent, Runner, function_tool

    agent = Agent(name="a", instructions="Help.", tools=[function_tool(brew_tea)])
    print(Runner.run_sync(agent, QUESTION).final_output)
else:
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import create_react_agent

    model = (ChatOpenAI if sys.argv[1] == "langgraph-openai" else ChatAnthropic)(
        model="m"
    )
    turn = create_react_agent(model, [brew_tea]).invoke({"messages": QUESTION})
    print(turn["messages"][-1].content)
