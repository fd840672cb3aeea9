# The family and the stopping rule in Julia, with the standard library alone.
#
#     mbproof conform --command "julia examples/family.jl"

using LinearAlgebra, TOML

struct Family
    P::Matrix{Float64}
    f::Vector{Float64}
end

function perron(matrix)
    values, vectors = eigen(Matrix(matrix))
    top = argmax(real(values))
    real(values[top]), abs.(vectors[:, top])
end

tilt(F, θ) = F.P .* exp.(θ * F.f')
log_perron(F, θ) = log(perron(tilt(F, θ))[1])
right_vector(F, θ) = perron(tilt(F, θ))[2]
left_vector(F, θ) = perron(tilt(F, θ)')[2]
stationary(F, θ) = normalize(left_vector(F, θ) .* right_vector(F, θ), 1)
mean(F, θ) = stationary(F, θ) ⋅ F.f
kl_rate(F, θ, λ) = log_perron(F, λ) - log_perron(F, θ) - mean(F, θ) * (λ - θ)

function transition(F, θ)
    ρ, v = perron(tilt(F, θ))
    collect(eachrow(tilt(F, θ) .* v' ./ (ρ * v)))  # rows, not Julia's columns
end

function theta_of(F, μ)
    minimum(F.f) <= μ <= maximum(F.f) || throw(DomainError(μ))
    high = 60 / (maximum(F.f) - minimum(F.f))
    low = -high
    for _ in 1:60
        θ = (low + high) / 2
        mean(F, θ) < μ ? (low = θ) : (high = θ)
    end
    low
end

kl_mean(F, μ1, μ2) = kl_rate(F, theta_of(F, μ1), theta_of(F, μ2))

function statistic(F, na, μa, nb, μb)
    pooled = μb + (μa - μb) * na / (na + nb)
    sign(μa - μb) * (na * kl_mean(F, μa, pooled) + nb * kl_mean(F, μb, pooled))
end

threshold(F, t, K, δ, α, C) = 2log(2α * K * C^2 / (α - 1) * t^α / δ)

function answer(F, K, history, δ, α, C)
    rewards = [[reward for (arm, reward) in history if arm == a][2:end] for a in 1:K]
    any(isempty, rewards) && return nothing
    N = length.(rewards)
    μ = clamp.(sum.(rewards) ./ N, extrema(F.f)...)  # rounding can take a mean out of range
    a, β = argmax(μ), threshold(F, length(history), K, δ, α, C)
    all(statistic(F, N[a], μ[a], N[b], μ[b]) > β for b in 1:K if b != a) ? a : nothing
end

# The adapter. With "=" for ":", a request is a TOML table, which Julia reads without a package.

const METHODS = Dict(string(m) => m for m in (log_perron, left_vector, right_vector, transition,
    stationary, mean, kl_rate, theta_of, kl_mean, statistic, threshold, answer))

json(x::AbstractVector) = "[" * join(json.(x), ",") * "]"
json(x) = x === nothing ? "null" : string(x)

function reply(request)
    request["method"] == "hello" && return "\"conventions\":{\"first_arm\":1}"
    haskey(METHODS, request["method"]) || return "\"unsupported\":true"
    try
        F = Family(permutedims(reduce(hcat, request["P"])), request["f"])
        "\"value\":" * json(METHODS[request["method"]](F, request["args"]...))
    catch problem
        "\"$(problem isa DomainError ? "refused" : "error")\":\"$(nameof(typeof(problem)))\""
    end
end

for line in eachline(stdin)
    request = TOML.parse("request = " * replace(line, "\":" => "\"="))["request"]
    println("{\"id\":\"$(request["id"])\",$(reply(request))}")
    flush(stdout)
end
